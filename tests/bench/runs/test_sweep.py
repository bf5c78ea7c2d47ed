"""Sweeps, and runs that stop at validation."""

import json
import subprocess
import sys

import pytest

import bench as api
from tests.support import ROOT, results, write_annotation

# The more words of a training report it keeps, the higher its BLEU and the lower its length error.
PLUG_IN = """
from dataclasses import dataclass
from pathlib import Path
from methods import Config, Method, Prediction, setting

@dataclass(frozen=True)
class Settings(Config):
    words: int = setting(1, "kept", 0)

class Cut(Method):
    Config = Settings
    def train(self, task):
        if Path(f"broken-{self.config.words}").exists():
            raise RuntimeError("broken")
        self.note("train")
        self.text = " ".join(task.reports[task.seed].split()[: self.config.words])
    def generate(self, studies):
        self.note(len(studies))
        return [Prediction(self.text)] * len(studies)
    def note(self, what):
        with open("calls.txt", "a") as file:
            file.write(f"{self.config.words}:{what} ")
    def save(self, folder): (folder / "text.txt").write_text(self.text)
    def load(self, folder): self.text = (folder / "text.txt").read_text()
"""
LENGTH = f"{ROOT}/docs/examples/length.py:LengthError"
COMMAND = ["--methods", "cut.py:Cut", "--metrics", "bleu"]
SWEEP = ["sweep", *COMMAND, "--rank-by", "bleu_1", "--grid", "words=2,25,6"]


@pytest.fixture(autouse=True)
def plug_in(tmp_path, small_phantom, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.py").write_text(PLUG_IN)


def calls(folder):
    """What the method was asked since the last look. Validation has 8 studies, and test 12."""
    found = (folder / "calls.txt").read_text().split()
    (folder / "calls.txt").write_text("")
    return found


@pytest.mark.slow
def test_only_the_winner_meets_the_test_split(bench, tmp_path):
    out = bench(*SWEEP, "--seeds", "0,1").out
    assert "The winner is words=25" in out
    assert [call for call in calls(tmp_path) if call.endswith(":12")] == ["25:12"] * 2
    assert [r["overrides"] for r in results(tmp_path)] == [{"words": 25}] * 2
    for name in ("predictions.jsonl", "per-study.csv"):
        assert len(list(tmp_path.rglob(name))) == 2
    assert "words=6" not in (tmp_path / "runs/leaderboard.md").read_text()
    assert bench(*SWEEP, "--seeds", "0,1").out == out
    assert calls(tmp_path) == []


@pytest.mark.slow
def test_the_lowest_mean_wins_where_lower_is_better():
    found = api.sweep("cut.py:Cut", {"words": [2, 25, 6]}, metrics=[LENGTH], seeds=[0, 1])
    (metric,) = found[0].metrics
    totals = {}
    for trial in found.trials:
        assert (trial.dataset.split, trial.samples) == ("val", 8)
        totals[trial.config["words"]] = totals.get(trial.config["words"], 0) + trial.value(metric)
    assert len(set(totals.values())) == 3
    assert [r.config["words"] for r in found] == [min(totals, key=totals.get)] * 2


@pytest.mark.slow
def test_a_failed_trial_holds_back_the_test_until_it_is_made_good(bench, tmp_path):
    (tmp_path / "broken-25").touch()
    assert "until these have finished: words=25" in bench(*SWEEP, status=1).out
    assert results(tmp_path) == []
    calls(tmp_path)
    (tmp_path / "broken-25").unlink()
    bench(*SWEEP)
    assert {call.partition(":")[0] for call in calls(tmp_path)} == {"25"}


def test_a_run_stops_at_validation_and_goes_on_from_there(bench, tmp_path):
    command = ["run", *COMMAND, "--set", "words=9", "--no-constant"]
    assert "val split" in bench(*command, "--stop-at", "validation").out
    assert calls(tmp_path) == ["9:train", "9:8"]
    assert results(tmp_path) == []
    (stopped,) = (json.loads(p.read_text()) for p in tmp_path.rglob("validation.json"))
    bench(*command)
    assert "9:train" not in calls(tmp_path)
    (record,) = results(tmp_path)
    validation = record["validation"]["metrics"]
    assert validation["bleu_1"]["value"] == stopped["metrics"]["bleu_1"]["value"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--grid", "word=1,2"], "did you mean 'words'"),
        (["--grid", "words="], "has no values"),
        (["--grid", "words=1,many"], "whole number"),
        (["--grid", "words=1,2", "--set", "words=3"], "both --grid and --set"),
        (["--grid", "words=1,2", "--rank-by", "cider"], "unknown score"),
        (["--grid", "words=1,2", "--stop-at", "train"], "unknown stage"),
        (["--grid", "words=" + ",".join(map(str, range(1001)))], "limit is 1,000"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(refused, tmp_path, more, message):
    assert message in refused("sweep", *COMMAND, *more)
    assert not (tmp_path / "calls.txt").exists()


@pytest.mark.slow
def test_workers_stop_at_validation_too(bench, tmp_path):
    data = ["--data", write_annotation(tmp_path / "data"), "--preset", "tiny"]
    bench(*SWEEP[:-1], "words=2,25", *data, "--device", "cpu,cpu")
    assert [call for call in calls(tmp_path) if call.endswith(":12")] == ["25:12"]


@pytest.mark.slow
def test_two_ranks_stay_in_step_through_a_sweep(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr"]
    command += ["127.0.0.1", "--nproc-per-node", "2", "-m", "bench", "sweep", "--methods"]
    command += ["kb_base", "--data", write_annotation(tmp_path / "data", (12, 5, 7))]
    command += ["--preset", "tiny", "--set", "epochs=1", "--grid", "max_length=6,12"]
    command += ["--device", "cpu", "--metrics", "bleu"]
    assert subprocess.check_output(command, text=True, timeout=300).count("Wrote") == 1
    assert [(r["samples"], r["hardware"]["processes"]) for r in results(tmp_path)] == [(7, 2)]
    assert len(list(tmp_path.rglob("validation.json"))) == 2
