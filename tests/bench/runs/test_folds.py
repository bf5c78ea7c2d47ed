"""Cross-validation, from the division to the commands that are given its folders."""

import json
import shutil
from dataclasses import replace
from itertools import combinations

import pytest
from PIL import Image

import bench as api
from bench.datasets.phantom import phantom
from bench.runs.folder import RunFolder
from bench.runs.folds import divide
from methods import Config, Method, Prediction, Runtime
from metrics import InputError
from metrics.core.signature import parts
from tests.support import read_csv, write_annotation

METRICS = "rouge,cider"
SIZES = (24, 4, 8)


class Tells(Method):
    """Says whether a study's images were among those that it trained or validated on."""

    Config = Config

    def train(self, task):
        self.known = [str(each.sum()) for s in (task.studies, task.validation) for each in see(s)]

    def generate(self, studies):
        sums = [str(each.sum()) for each in see(studies)]
        return [Prediction(f"{'known' if each in self.known else 'new'} {each}") for each in sums]

    def describe(self):
        return {"pretrained_on": ["custom"]}

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = json.loads((folder / "known.json").read_text())


def see(studies):
    return studies.images(slice(None))


def with_patients(dataset):
    """Of one to three studies, and some of them in two of the dataset's own splits."""
    splits = {
        name: replace(split, patients=[f"p{row % 17}" for row in range(len(split.ids))])
        for name, split in dataset.splits.items()
    }
    return replace(dataset, splits=splits)


def test_every_study_is_tested_once_and_no_patient_is_in_two_parts():
    dataset = with_patients(phantom(SIZES))
    pooled = divide(dataset, 3)
    every = sorted(i for split in dataset.splits.values() for i in split.ids)
    assert sorted(i for fold in pooled.folds for i in fold.splits["test"].ids) == every
    for fold in pooled.folds:
        assert sorted(i for split in fold.splits.values() for i in split.ids) == every
        assert len(fold.splits["test"].ids) == 12 and len(fold.splits["val"].ids) >= 3
        for one, other in combinations(fold.splits.values(), 2):
            assert not set(one.patients) & set(other.patients)
    assert pooled.scorer("test", metrics=["rouge"]).studies.max() == 16


def test_the_folds_depend_on_no_order_and_share_their_images():
    dataset = phantom(SIZES)
    train, val, test = dataset.splits.values()
    other = replace(
        dataset, splits={"train": test, "val": train.take(range(23, -1, -1)), "test": val}
    )
    assert divide(dataset, 4).numbers.tolist() == divide(other, 4).numbers.tolist()
    folds = divide(dataset, 4).folds
    assert len({id(s.pixels) for fold in folds for s in fold.studies(Runtime()).values()}) == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run --methods random --folds 1", "from 2 to 20"),
        ("run --methods random --folds 21", "from 2 to 20"),
        ("run --methods random --folds 3 --stop-at validation", "must not choose settings"),
        ("sweep --methods r2gen --grid epochs=1,2 --folds 3", "must not choose settings"),
    ],
)
def test_it_never_tunes(refused, tmp_path, command, cause):
    assert cause in refused(*command.split())
    assert not (tmp_path / "runs").exists()


def test_an_image_in_two_folds_is_named(bench, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    lines = [f"r{row},a.png,Clear lungs.,p{row // 2}" for row in range(16)]
    (tmp_path / "data.csv").write_text("\n".join(["id,images,report,patient", *lines]))
    command = "run --methods constant --data data.csv --folds 2 --metrics rouge --protocol none"
    said = bench(*command.split()).err
    assert "16 studies in 2 folds, by patient" in said
    assert "fold 1 and fold 2 share 1 images" in said


def test_too_few_patients_are_refused():
    with pytest.raises(InputError, match="17 patients cannot fill 9 folds"):
        divide(with_patients(phantom(SIZES)), 9)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("folds")
    data = write_annotation(root / "data", SIZES)
    options = {"data": data, "preset": "tiny", "metrics": METRICS, "out": root / "runs"}
    api.run("random", constant=False, **options)
    return root, options, api.run(Tells, folds=3, **options)


@pytest.fixture
def runs(made, tmp_path):
    return shutil.copytree(made[0] / "runs", tmp_path / "runs")


def one(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


@pytest.mark.slow
def test_each_study_has_the_report_of_a_model_that_never_met_it(made, runs):
    _, options, (record, *_, constant) = made
    whole = divide(api.load_dataset(data=options["data"]), 3).split("all")
    reports = RunFolder(one(runs, "Tells*3folds")).read_predictions(whole.ids)
    assert list(reports) == [f"new {each.sum()}" for each in see(whole.images(Runtime()))]
    assert (record.samples, record.dataset.folds, record.inputs) == (36, 3, ["pixels"])
    assert [each.samples for each in record.slices if each.by == "fold"] == [12] * 3
    assert constant.gain("cider") == pytest.approx(0, abs=1e-12)
    boards = {r.method: "folds" in parts(r.signature) for r in api.read_results(runs)}
    assert boards == {"Tells": True, "constant": True, "random": False}
    text = (runs / "leaderboard.md").read_text()
    assert "3-fold cross-validation" in text and "test split\n" in text and "Tells !" in text


@pytest.mark.slow
def test_it_resumes_and_a_failed_fold_leaves_no_pooled_record(made, runs, monkeypatch):
    _, options, (record, *_) = made
    options = options | {"out": runs, "folds": 3, "constant": False}
    for pattern in ("Tells*3folds", "folds/Tells*fold2of3"):
        shutil.rmtree(one(runs, pattern))
    trained = []

    def failing(*arguments):
        trained.append(arguments)
        raise InputError("no")

    with monkeypatch.context() as patch, pytest.raises(api.RunsFailed, match="fold 2 of 3 failed"):
        patch.setattr("bench.runs.execute.train", failing)
        api.run(Tells, **options)
    assert len(trained) == 1 and not list(runs.glob("Tells*"))
    assert api.run(Tells, **options)[0].metrics == record.metrics
    shutil.rmtree(runs / "folds")
    (more,) = api.run(Tells, **options | {"metrics": "bleu"})
    assert {"bleu_4", "cider"} <= more.metrics.keys() and not (runs / "folds").exists()


@pytest.mark.slow
def test_scoring_commands_keep_to_the_folds(bench, refused, made, runs, tmp_path):
    _, options, (record, *_) = made
    pooled, fold = one(runs, "Tells*3folds"), one(runs, "folds/Tells*fold1of3")
    moved = shutil.copytree(options["data"], tmp_path / "moved")
    for where in ([], ["--dataset", "custom", "--data", moved]):
        scored = json.loads(bench("score", pooled, "--metrics", "cider", "--json", *where).out)
        assert scored["signature"] == record.signature
        assert scored["metrics"]["cider"]["value"] == record.value("cider")
    standard = one(runs, "random*")
    assert (
        "3-fold" in bench("compare", min(runs.glob("constant*")), pooled, "--metrics", "cider").out
    )
    for pair in ((standard, pooled), (pooled, standard), (pooled, fold)):
        assert "the same --folds" in refused("compare", *pair, "--metrics", "cider")
    assert "never ranked" in refused("score", fold, "--metrics", "cider", "--name", "lucky")
    assert "only single folds" in refused("leaderboard", runs / "folds")
    bench("export", pooled, "all.csv")
    assert len(read_csv(tmp_path / "all.csv")) == 36


@pytest.mark.slow
def test_commands_that_need_a_model_take_one_fold(bench, refused, made, runs, tmp_path):
    data = made[1]["data"]
    pooled, fold = (
        one(runs, f"constant*{made[2][-1].experiment}*"),
        runs / made[2][-1].fold_runs[0].folder,
    )
    other, image = write_annotation(tmp_path / "other", (4, 2, 3)), next(data.rglob("*.png"))
    for command in (["probe"], ["generate", image], ["evaluate", "--data", other]):
        assert str(fold) in refused(command[0], pooled, *command[1:])
    bench("generate", fold, image)
    opened = api.load_run(pooled)
    assert opened.record.samples == len(opened.predictions) == 36
    assert json.loads(bench("probe", fold, "--json").out)["samples"] == 3

    moved = shutil.copytree(data, tmp_path / "moved")
    again, own = api.evaluate([pooled, fold], data=moved, metrics="rouge", protocol="none")
    assert (again.samples, again.dataset.folds, "protocol:none" in again.signature) == (36, 3, True)
    assert (own.samples, own.dataset.fold, own.trained_on) == (12, 1, None)
    assert "fold 1 of 3)" in str(api.evaluate(fold, data=other, metrics="rouge"))
    assert len(api.evaluate(runs, metrics="rouge")) == 5


@pytest.mark.slow
def test_an_ablation_is_cross_validated(made, runs, tmp_path):
    (tmp_path / "study.toml").write_text(
        'title = "Study"\nmetrics = ["cider"]\n[[rows]]\nname = "one"\nmethod = "constant"\n'
    )
    found = api.ablate(tmp_path / "study.toml", **made[1] | {"out": runs, "folds": 3})
    assert found[0].signature == made[2][0].signature and "Cross-validated" in str(found)
