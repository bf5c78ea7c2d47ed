"""Methods that do not train, and data that has a test split alone or none."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import bench
from bench.datasets import load_dataset
from bench.runs.data import TrainingData
from bench.runs.execute import execute
from bench.runs.experiment import configure
from bench.runs.job import Workspace, make_job
from bench.runs.results import ScoringOptions
from leaderboards.rows import make_boards, make_rows
from methods import Config, FixedMethod, Prediction, Runtime, setting
from methods.registry import find
from metrics import InputError
from tests.support import write_annotation

FAST = {"metrics": "bleu,ce", "device": "cpu", "preset": "tiny"}


@dataclass(frozen=True)
class ServedConfig(Config):
    address: str = setting("", "where it is")
    prompt: str = setting("", "what it is asked")
    samples: bool = setting(False, "whether it samples")


class Served(FixedMethod):
    Config = ServedConfig

    def generate(self, studies):
        with Path("asked.txt").open("a") as file:
            file.write("." * len(studies))
        return [Prediction("the heart is enlarged .")] * len(studies)

    def describe(self):
        return {"row_name": "small", "samples": self.config.samples}


def asked():
    return len(Path("asked.txt").read_text())


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Twenty studies, with a split in annotation.json and without one in all.csv."""
    monkeypatch.chdir(tmp_path)
    folder = write_annotation(tmp_path / "data", (10, 4, 6))
    splits = json.loads((folder / "annotation.json").read_text()).values()
    rows = [f'{r["id"]},images/{r["image_path"][0]},"{r["report"]}"' for s in splits for r in s]
    (folder / "all.csv").write_text("\n".join(["id,images,report", *rows]))
    return folder


def test_every_study_of_unsplit_data_is_tested_here_and_in_evaluate(data, caplog):
    results = bench.run(Served, data=data / "all.csv", **FAST)
    assert [record.samples for record in results] == [20] * 3
    assert asked() == 20
    (board,) = make_boards(results)
    assert sorted(row.label for row in board.rows) == [
        "Served (small)",
        "constant (chosen on these references)",
        "constant (select=findings, chosen on these references)",
    ]
    run = next(data.parent.glob("runs/Served-*"))
    assert bench.score(run, metrics="bleu").samples == 20
    copy = shutil.copy(data / "all.csv", data / "copy.csv")
    for place in (None, data / "all.csv", copy):
        (again,) = bench.evaluate(run, data=place, method=Served, metrics="bleu,ce", device="cpu")
        assert again == results[0]
    assert "trained on" not in caplog.text


def test_beside_a_method_that_trains_all_are_tested_on_the_same_held_out_studies(data, caplog):
    results = bench.run([Served, "random"], data=data / "all.csv", **FAST)
    assert {(record.samples, record.signature) for record in results} == {(4, results[0].signature)}
    run = next(data.parent.glob("runs/Served-*"))
    options = {"method": Served, "metrics": "bleu", "device": "cpu"}
    (whole,) = bench.evaluate(run, data=data / "all.csv", **options)
    assert (whole.samples, whole.trained_on) == (20, None)
    assert "trained on" not in caplog.text
    assert [len(board.rows) for board in make_boards([*results, whole])] in ([4, 1], [1, 4])


def test_an_annotation_file_with_a_test_split_alone(data):
    file = data / "annotation.json"
    file.write_text(json.dumps({"test": json.loads(file.read_text())["test"]}))
    assert bench.run(Served, data=data, **FAST)[0].samples == 6
    with pytest.raises(InputError, match="random needs training data"):
        bench.run([Served, "random"], data=data, **FAST)
    for options in ({"stop_at": "validation"}, {"folds": 2}):
        with pytest.raises(InputError, match="test split alone"):
            bench.run(Served, data=data, **options, **FAST)


def test_no_training_image_is_read_and_validation_must_be_asked_for(data):
    for folder in data.glob("images/phantom-train-*"):
        shutil.rmtree(folder)
    record, *constants = bench.run(Served, data=data, **FAST)
    assert (asked(), record.validation.metrics, len(constants)) == (6, {}, 2)
    assert "protocol:r2gen-full|" in record.signature
    validated = bench.run(Served, data=data, stop_at="validation", **FAST)[0]
    assert (asked(), validated.experiment, validated.samples) == (10, record.experiment, 4)


@pytest.mark.parametrize("first", [Served, "random"])
def test_one_folder_has_one_pair_of_constant_rows(data, first):
    for method in dict.fromkeys([first, Served, "random"]):
        bench.run(method, data=data, **FAST)
    assert len(bench.read_results()) == 4


def test_a_run_whose_identity_has_the_training_images_keeps_it(data):
    training = TrainingData(load_dataset(None, data), data, Runtime())
    workspace = Workspace(training, data.parent / "runs", ScoringOptions("bleu,ce"))
    job = make_job(workspace, configure(find(Served), "tiny", "custom", {}), 0)
    earlier = execute(replace(job, lean=False))
    assert earlier.experiment != job.key
    assert bench.run(Served, data=data, **FAST)[0] == earlier
    assert asked() == 6


def test_rows_show_only_the_settings_that_differ_and_need_seeds_only_if_they_sample(data):
    def run(**settings):
        settings["address"] = "far away"
        return bench.run(Served, data=data, settings=settings, constant=False, **FAST)[0]

    rows = make_rows([run(), run(prompt="x" * 99 + " and be brief"), run(samples=True)])
    assert [(row.label, row.is_trained) for row in rows] == [
        ("Served (small)", False),
        ("Served (small, prompt=…xxxxxxxxxxx and be brief)", False),
        ("Served (small, samples=True)", True),
    ]
