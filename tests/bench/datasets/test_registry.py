"""Datasets as plug-ins, and data with a test split alone."""

import json

import pytest
from PIL import Image

from bench.datasets import DatasetReader, Sample, TextRules, load_dataset, registry
from methods import Config, Runtime
from metrics import InputError, Scorer
from tests.support import ROOT, write_annotation

EXAMPLE = f"{ROOT}/docs/examples/study_folders.py:StudyFolders"


@pytest.fixture
def folders(tmp_path):
    for n in range(20):
        study = tmp_path / "folders" / ("north", "south")[n % 2] / f"p{n}" / "s1"
        study.mkdir(parents=True)
        (study / "report.txt").write_text(f"Case {'odd' if n % 2 else 'even'} w{n}.")
        Image.new("L", (8, 8), n).save(study / "pa.png")
    return tmp_path / "folders"


def test_the_example_declares_its_rules_and_attributes(folders):
    dataset = load_dataset(EXAMPLE, folders)
    assert dataset.name == "StudyFolders"
    assert [len(split.ids) for split in dataset.splits.values()] == [14, 2, 4]
    test = dataset.splits["test"]
    assert test.attributes == {"site": [name.split("/")[0] for name in test.ids]}
    shades = test.images(Runtime()).images(slice(None))[:, 0, 0, 0]
    assert [f"p{shade}" for shade in shades] == [name.split("/")[1] for name in test.ids]
    # Under the default threshold of ten, "odd" or "even" would be unknown too.
    assert set(dataset.scorer("test").references) <= {"case odd <unk> .", "case even <unk> ."}


@pytest.mark.slow
def test_a_run_stores_only_the_name_and_never_loads_code(bench, refused, folders, tmp_path):
    bench("run", "--methods", "constant", "--dataset", EXAMPLE, "--data", folders)
    run = next(tmp_path.glob("runs/constant-StudyFolders-*"))
    config = json.loads((run / "config.json").read_text())
    assert config["dataset"] == "StudyFolders"
    assert "--dataset FILE.py:CLASS" in refused("score", run)
    bench("score", run, "--dataset", EXAMPLE, "--data", folders, "--metrics", "bleu")

    (tmp_path / "trap.py").write_text("open('sprung', 'w').close()")
    with pytest.raises(InputError, match="neither built in nor installed"):
        registry.load_stored_dataset("trap.py:Trap", folders)
    (run / "config.json").write_text(json.dumps(config | {"dataset": "trap.py:Trap"}))
    refused("score", run)
    assert not (tmp_path / "sprung").exists()


def test_an_installed_dataset_is_recognised(folders, tmp_path, monkeypatch, caplog):
    (info := tmp_path / "site" / "mine-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[bench.datasets]\nbroken = absent_module:A\nfolders = study_folders:StudyFolders\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    assert load_dataset(None, folders).name == "folders"
    assert "cannot import broken" in caplog.text
    assert registry.load_stored_dataset("folders", folders).text.length == 120


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"test": [Sample("a", "Text.", "a.png")]}, "not a list of paths: 'a'"),
        ({"test": [Sample(1, "Text.", ["a.png"])]}, "id that is not text"),
        ({"test": [Sample("a", float("nan"), ["a.png"])]}, "no report"),
        ({"validation": []}, "unknown split 'validation'"),
        ([], "no study for the train split"),
    ],
)
def test_a_plug_ins_mistakes_are_named(tmp_path, samples, message):
    class Mine(DatasetReader):
        def load(self, source):
            return self.dataset(samples, source.path)

    with pytest.raises(InputError, match=message):
        load_dataset(Mine, tmp_path)


def test_a_plug_in_without_rules_keeps_its_references_whole(folders):
    class Plain(registry.find(EXAMPLE)[1]):
        text = DatasetReader.text

    plain, ruled = (load_dataset(reader, folders) for reader in (Plain, EXAMPLE))
    assert ruled.scorer("test").protocol.name == "r2gen"
    scorer = plain.scorer("test", metrics="rouge")
    assert scorer.score(plain.split("test").reports)["rouge_l"].value == pytest.approx(1)


def test_a_class_that_is_no_reader_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a subclass"):
        load_dataset(Config, tmp_path)
    with pytest.raises(InputError, match="lacks the method load"):
        load_dataset(DatasetReader, tmp_path)


def test_rules_and_names_give_the_same_scorer():
    reports = ["Rare__word. " + "clear " * 70, "Clear.", "Clear."]

    def references(dataset):
        return Scorer(reports, dataset=dataset, training=reports).references

    assert references("iu_xray") == references(registry.BUILT_IN["iu_xray"].text)
    assert references("mimic_cxr") == references(TextRules()) != references("iu_xray")
    assert references(TextRules(length=3, min_count=1))[0] == "rareword ."


def test_an_annotation_with_a_test_split_alone(bench, refused, tmp_path):
    file = write_annotation(tmp_path / "data", (2, 2, 3)) / "annotation.json"
    records = json.loads(file.read_text())["test"]
    records[0] |= {"age": 61, "split": "test", "tags": ["a"]}
    file.write_text(json.dumps({"test": records}))
    dataset = load_dataset(None, file.parent)
    assert list(dataset.splits) == ["test"]
    assert dataset.splits["test"].attributes == {"age": ["61", "", ""]}
    assert dataset.scorer("test").protocol.name == "r2gen-full"
    with pytest.raises(InputError, match="use r2gen-full"):
        dataset.scorer("test", protocol="r2gen")
    shown = bench("data", "check", "--data", file).out
    assert "3 studies, all for testing" in shown
    assert "6 images, all readable" in shown
    assert "test split alone" in refused("run", "--methods", "constant", "--data", file)
