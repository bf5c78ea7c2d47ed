"""What a method is given, and what it must never be given."""

import json
import pickle
from dataclasses import dataclass, replace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import bench
from bench.datasets import Dataset, Sample
from bench.datasets.dataset import join
from bench.datasets.inputs import given, image_checksums
from bench.datasets.phantom import phantom
from bench.datasets.samples import make_splits
from bench.probe import probe
from bench.runs.data import TrainingData
from methods import Method, Prediction, Prior, Runtime, setting
from methods.interface import INPUTS
from metrics import InputError

# Each study's split, patient and date. Patient x has studies in every split.
STUDIES = {
    "a1": ("train", "a", "2020-01-01"),
    "a2": ("train", "a", "2020-02-01"),
    "x2": ("train", "x", "2020-02-01"),
    "x5": ("train", "x", "2020-05-01"),
    "b1": ("val", "b", "2020-01-01"),
    "x3": ("val", "x", "2020-03-01"),
    "c3": ("test", "c", "2020-03-01"),
    "c1": ("test", "c", "2020-01-01"),
    "c2": ("test", "c", "2020-02-01"),
    "d1": ("test", "d", "2020-01-01"),
    "d2": ("test", "d", "2020-01-01T10:00"),
    "d3": ("test", "d", ""),
    "x1": ("test", "x", "2020-01-01"),
    "x4": ("test", "x", "2020-04-01"),
}
QUICK = {"metrics": "bleu", "constant": False, "preset": "tiny", "device": "cpu"}


def report(name):
    return f"The lungs show marker{name}."


def make_dataset(folder, change=lambda sample: sample):
    samples = {}
    for shade, (name, (split, patient, date)) in enumerate(STUDIES.items()):
        files = [f"{name}-{view}.png" for view in range(1 + shade % 2)]
        for view, file in enumerate(files):
            if not (folder / file).exists():
                Image.new("L", (300, 400 + view), 10 * shade + view).save(folder / file)
        positions = ("PA", "LL")[: len(files)]
        sample = Sample(
            name, report(name), files, None, patient, {}, positions, f"why {name}", date
        )
        samples.setdefault(split, []).append(change(sample))
    return Dataset("custom", make_splits(samples, "the test", folder))


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    return make_dataset(tmp_path)


def spy(asked, calls, size=None):
    class Spy(Method):
        inputs = asked

        def studies_per_call(self):
            return size

        def warm_cache(self, studies):
            assert b"marker" not in pickle.dumps(studies)

        def train(self, task):
            pass

        def generate(self, studies):
            calls.append(studies)
            texts = [each.indication for each in studies.context or ()] or [""] * len(studies)
            return [Prediction(text, evidence={"raw_answer": f"**{text}**"}) for text in texts]

        save = load = lambda self, folder: None

    return Spy


def priors(dataset, split):
    context = given(dataset, split, {"prior"}, Runtime()).context
    pairs = zip(dataset.split(split).ids, context, strict=True)
    return {name: each.prior.report[-3:-1] for name, each in pairs if each.prior}


def test_no_call_holds_a_studys_own_report_or_a_later_one(dataset, tmp_path):
    calls = []
    bench.run(spy(set(INPUTS), calls), dataset=dataset, out=tmp_path / "runs", **QUICK)
    seen, generated = b"", []
    for studies in calls:
        seen += pickle.dumps(studies)  # all that is reachable, now or by remembering
        for name in (each.indication[-2:] for each in studies.context):
            generated.append(name)
            later = [other for other in STUDIES if other[0] == name[0] and other >= name]
            assert not [
                other for other in later if f"marker{other}".encode() in pickle.dumps(studies)
            ]
            assert f"marker{name}".encode() not in seen
    assert sorted(generated) == sorted(n for n, facts in STUDIES.items() if facts[0] != "train")
    assert b"markerc2" in seen
    (run,) = (tmp_path / "runs").glob("Spy-*")
    assert bench.load_run(run).predictions == {n: f"why {n}" for n in dataset.split("test").ids}


def test_a_prior_is_strictly_earlier_and_of_its_own_split_or_training(dataset):
    assert priors(dataset, "train") == {"a2": "a1", "x5": "x2"}
    assert priors(dataset, "val") == {"x3": "x2"}
    assert priors(dataset, "test") == {"c2": "c1", "c3": "c2", "x4": "x2"}


@pytest.mark.parametrize(
    ("early", "late", "is_clear"),
    [
        ("2020/01/05", "2020-02-01", True),
        ("2020-01-01T09:00", "2020-01-01 10:00:00.5", True),
        ("09", "10", True),
        ("9", "10", False),
        ("2020-9-1", "2020-10-1", False),
        ("20200105", "2020-02-01", False),
        ("2020-01-01 11:00 AM", "2020-01-01 01:00 PM", False),
    ],
)
def test_dates_are_put_in_their_true_order_or_refused(tmp_path, early, late, is_clear):
    dates = {"a1": early, "a2": late}
    dataset = make_dataset(tmp_path, lambda sample: sample._replace(date=dates.get(sample.id, "")))
    if is_clear:
        assert priors(dataset, "train") == {"a2": "a1"}
    else:
        with pytest.raises(InputError, match="cannot be put in order"):
            priors(dataset, "train")


def test_another_image_of_the_same_study_is_no_prior(tmp_path):
    def merge(sample):
        return sample._replace(study="c12") if sample.id in ("c1", "c2") else sample

    dataset = make_dataset(tmp_path, merge)
    assert priors(dataset, "test") == {"c3": "c1", "x4": "x2"}
    prior = given(dataset, "test", {"prior", "originals"}, Runtime()).context[0].prior
    assert prior.positions == ("PA", "LL", "PA")
    assert [image.getpixel((0, 0)) for image in prior.originals()] == [70, 71, 80]


@pytest.mark.parametrize("asked", INPUTS)
def test_a_method_is_given_only_what_it_asks_for(dataset, tmp_path, asked):
    calls = []
    bench.run(spy({asked}, calls), dataset=dataset, out=tmp_path / "runs", **QUICK)
    everything = pickle.dumps(calls)
    assert (b"why " in everything) == (asked == "indication")
    assert (b"marker" in everything) == (asked == "prior")
    assert (b".png" in everything) == (asked == "originals")
    assert bool(list((tmp_path / "cache").rglob("*.u8"))) == (asked == "pixels")


def test_originals_keep_their_size_and_are_not_repeated(dataset):
    studies = given(dataset, "train", {"originals"}, Runtime()).take([1, 0])
    assert [image.size for image in studies.originals(0)] == [(300, 400), (300, 401)]
    assert [image.size for image in studies.originals(1)] == [(300, 400)]
    assert [each.positions for each in studies.context] == [("PA", "LL"), ("PA",)]
    with pytest.raises(InputError, match='"pixels" in its `inputs`'):
        studies.images([0])


def test_only_the_inputs_asked_for_are_in_the_identity(dataset, tmp_path):
    def digests(dataset):
        data = TrainingData(dataset, None, Runtime())
        return {name: data.digest_for(frozenset({name})) for name in INPUTS}

    def moved(**changes):
        after = digests(make_dataset(tmp_path, lambda sample: sample._replace(**changes)))
        return {name for name in INPUTS if after[name] != before[name]}

    before = digests(dataset)
    assert moved(indication="Cough.") == {"indication"}
    assert moved(date="2020") == {"prior"}
    assert moved(positions=()) == {"originals"}
    Image.new("L", (600, 800), 0).save(tmp_path / "a1-0.png")
    assert moved() == {"originals"}


@pytest.mark.parametrize(
    ("asked", "changes", "message"),
    [
        ("indication", {"indication": ""}, "indication, and the train split .* has none"),
        ("prior", {"date": ""}, "names no dates"),
        ("prior", {"patient": None}, "names no patients"),
        ("prior", {"date": "3/1/2020"}, "cannot be put in order"),
        ("originals", {"images": ["absent.png"]}, "cannot read the image .*absent.png"),
        ("indications", {}, "did you mean 'indication'"),
    ],
)
def test_an_input_that_cannot_be_had_is_refused(tmp_path, asked, changes, message):
    dataset = make_dataset(tmp_path, lambda sample: sample._replace(**changes))
    with pytest.raises(InputError, match=message):
        bench.run(spy({asked}, []), dataset=dataset, out=tmp_path / "runs", **QUICK)


def test_inputs_that_are_no_set_of_names_are_refused():
    for value in (3, "pixels", lambda self: None):
        with pytest.raises(InputError, match="must be a set"):
            spy(value, []).inputs_for(None)
    assert spy(("pixels", "prior"), []).inputs_for(None) == {"pixels", "prior"}


def test_an_indication_that_holds_the_report_is_left_out(tmp_path, caplog):
    quote = f"Cough. FINDINGS:\n{report('b1').upper()}"
    dataset = make_dataset(tmp_path, lambda sample: sample._replace(indication=quote))
    context = given(dataset, "val", {"indication"}, Runtime()).context
    assert [each.indication for each in context] == ["", quote]


def test_generation_goes_on_from_its_finished_chunks(dataset, tmp_path):
    calls = Mock()  # not a list, whose content would count in the method's identity
    calls.append.side_effect = [None, None, None, KeyboardInterrupt, None, None]
    options = {"dataset": dataset, "out": tmp_path / "runs", **QUICK}
    method = spy({"indication"}, calls, 3)
    with pytest.raises(KeyboardInterrupt):
        bench.run(method, **options)
    (run,) = (tmp_path / "runs").glob("Spy-*")
    damaged, _ = sorted((run / "unfinished-predictions").iterdir())
    damaged.write_text("[{")
    bench.run(method, **options)
    sizes = [len(call.args[0]) for call in calls.append.call_args_list]
    assert sizes == [2, 3, 3, 2, 3, 2]  # validation, the test split, and the two that it lacked
    ids = dataset.split("test").ids
    assert bench.load_run(run).predictions == {name: f"why {name}" for name in ids}
    answers = map(json.loads, (run / "raw-answers.jsonl").read_text().splitlines())
    assert list(answers) == [{"id": name, "answer": f"**why {name}**"} for name in ids]
    assert not (run / "unfinished-predictions").exists()


def test_a_stored_run_is_given_the_same_inputs(dataset, tmp_path):
    calls = []
    method = spy({"originals", "indication", "prior"}, calls)
    bench.run(method, dataset=dataset, out=tmp_path / "runs", **QUICK)
    (folder,) = (tmp_path / "runs").glob("Spy-*")
    run, files = bench.load_run(folder, method=method), [tmp_path / "a1-0.png"]
    assert run.generate(files, indications=["Fall."], prior_reports=["Clear."])[0].report == "Fall."
    assert (calls[-1].context[0].prior, len(calls[-1].originals(0))) == (Prior("Clear."), 1)
    with pytest.raises(InputError, match="one indication for each"):
        run.generate(files, indications="Fall.")
    other = make_dataset(tmp_path, lambda sample: sample._replace(indication="Fall."))
    (record,) = bench.evaluate(folder, dataset=other, split="train", method=method, metrics="bleu")
    assert record.details["studies_seen_in_training"] == 4
    assert calls[-1].context[0].indication == "Fall."

    found = probe(run.model, dataset, given(dataset, "val", run.inputs, Runtime())).components
    changed = {k: [way["reports_changed"].value for way in v.values()] for k, v in found.items()}
    assert changed == {"image": [0, 0], "indication": [1, 1], "prior": [0, 0]}


@pytest.mark.parametrize("drawn", [False, True])
def test_rows_keep_everything_when_splits_are_joined_and_taken(dataset, drawn):
    dataset = phantom((4, 2, 8)) if drawn else dataset
    inputs = {"pixels", "originals"} if drawn else {"pixels", "originals", "indication"}

    def rows(split):
        studies = given(Dataset("custom", {"test": split}), "test", inputs, Runtime())
        shown = [[image.tobytes() for image in studies.originals(r)] for r in range(len(studies))]
        sums = image_checksums(studies).tolist()
        return list(zip(split.ids, split.reports, shown, sums, studies.context, strict=True))

    expected = [row for split in dataset.splits.values() for row in rows(split)]
    whole = join(list(dataset.splits.values()))
    assert rows(whole) == expected
    again = join([whole.take([13, 5, 0]).take([2, 0]), whole.take(np.array([4]))])
    assert rows(again) == [expected[row] for row in (0, 13, 4)]
    assert again.images(Runtime()).key == whole.images(Runtime()).key


def test_priors_follow_the_new_splits(dataset):
    whole = join(list(dataset.splits.values()))
    held = [row for row, name in enumerate(whole.ids) if name in ("a1", "c2")]
    rest = [row for row in range(len(whole.ids)) if row not in held]
    fold = replace(dataset, splits={"train": whole.take(rest), "test": whole.take(held)})
    assert priors(fold, "train") == {"c3": "c1", "x2": "x1", "x3": "x2", "x4": "x3", "x5": "x4"}
    assert priors(fold, "test") == {"c2": "c1"}


def test_a_reused_model_is_calibrated_on_the_methods_own_inputs(dataset, tmp_path):
    class Calibrated(Method):
        inputs = frozenset({"indication"})
        train = save = load = lambda self, given: None

        def generate(self, studies):
            return [Prediction("no edema .")] * len(studies)

        @dataclass(frozen=True)
        class Config(Method.Config):
            threshold: float = setting(0.5, "read in decoding alone", trains=False)

        def calibrate(self, task):
            (task.scratch.parents[2] / "given").write_bytes(pickle.dumps(task.validation))
            return False

    for threshold in (0.5, 0.6):
        settings = {"threshold": threshold}
        bench.run(Calibrated, dataset=dataset, out=tmp_path / "runs", settings=settings, **QUICK)
    studies = pickle.loads((tmp_path / "given").read_bytes())
    assert [each.indication for each in studies.context] == ["why b1", "why x3"]
    assert not len(studies.pixels)
