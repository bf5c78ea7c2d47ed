"""The harness's side of `init_from`: the run's identity, its card, and the leak check."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import bench
from methods import Config, Method, Prediction, setting
from metrics import InputError
from tests.support import write_annotation

FAST = {"metrics": "bleu", "device": "cpu", "constant": False, "preset": "tiny"}


@dataclass(frozen=True)
class TunedConfig(Config):
    init_from: str = setting("", "the model to start from", added=True)


class Tuned(Method):
    Config = TunedConfig

    def train(self, task):
        start = self.config.init_from and (Path(self.config.init_from) / "weights").read_text()
        self.weights = f"{start}{task.seed}"

    def generate(self, studies):
        return [Prediction("no edema .")] * len(studies)

    def save(self, folder):
        (folder / "weights").write_text(self.weights)

    def load(self, folder):
        self.weights = (folder / "weights").read_text()


@pytest.fixture
def firsts(tmp_path, monkeypatch):
    """Two runs on six studies, which `other.csv` has under a split of its own."""
    monkeypatch.chdir(tmp_path)
    bench.run(Tuned, data=write_annotation(tmp_path / "data", (6, 2, 2)), seeds="0,1", **FAST)
    studies = {"train": "val-0000", "val": "val-0001", "test": "train-0000"}
    rows = [f"{k},data/images/phantom-{v}/0.png,No edema.,{k}" for k, v in studies.items()]
    rows.append("new,data/images/phantom-test-0000/0.png,Edema.,test")
    Path("other.csv").write_text("\n".join(["id,images,report,split", *rows]))
    return sorted(tmp_path.glob("runs/Tuned-*"))


def tune(start):
    return bench.run(Tuned, data="other.csv", settings={"init_from": start}, out="next", **FAST)[0]


def test_it_counts_by_its_weights_and_leaves_no_path(firsts, tmp_path):
    record = tune(firsts[0])
    assert tune(shutil.copytree(firsts[0] / "model", tmp_path / "moved")) == record
    (folder,) = tmp_path.glob("next/Tuned-*")
    for file in (folder / "model/card.json", folder / "result.json"):
        assert str(tmp_path) not in file.read_text()
    assert tune(firsts[1]).experiment != record.experiment
    (firsts[0] / "model/weights").write_text("edited")
    with pytest.raises(InputError, match=r"init_from: .*weights is damaged"):
        tune(firsts[0])
    with pytest.raises(InputError, match="init_from: absent is not a run folder"):
        tune("absent")


def test_the_first_models_images_count_as_trained_on(firsts, tmp_path, caplog):
    assert tune(firsts[0]).details["studies_seen_in_training"] == 1
    assert "trained on images of 1 of these test studies" in caplog.text
    options = {"method": Tuned, "data": "data", "metrics": "bleu", "device": "cpu"}
    for split, seen in (("train", 6), ("val", 1), ("test", None)):
        (record,) = bench.evaluate("next", split=split, **options)
        assert record.details.get("studies_seen_in_training") == seen
