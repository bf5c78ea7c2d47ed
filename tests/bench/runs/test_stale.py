"""No stored file, however it was changed, may give a stale or a mixed result."""

import json
import shutil

import pytest

from bench.runs.folder import RunFolder
from methods.registry import find
from tests.support import results, write_annotation

pytestmark = pytest.mark.usefixtures("small_phantom")
FAST = ("--metrics", "bleu,cider,ce", "--no-constant")
GUIDED = ("run", "--methods", "guided", *FAST)
PLUG_IN = """
from methods import Method, Prediction
from my_wording import REPORT

class Mine(Method):
    def train(self, task): pass
    def generate(self, studies): return [Prediction(REPORT)] * len(studies)
    def save(self, folder): pass
    def load(self, folder): pass
"""


@pytest.fixture
def run(bench, tmp_path):
    bench(*GUIDED)
    return RunFolder(next(tmp_path.glob("runs/guided-*")))


def zero_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def scores(folder):
    return [record["metrics"] for record in results(folder)]


@pytest.mark.slow
def test_a_new_version_of_a_method_is_trained_and_shown_apart(bench, monkeypatch):
    bench("run", "--methods", "random", *FAST)
    monkeypatch.setattr(find("random").cls, "version", 2)
    done = bench("run", "--methods", "random", "--seeds", "0,1", *FAST)
    assert "already finished" not in done.err
    rows = {
        line[:18]: line[18:].split()[0] for line in done.out.splitlines()[::-1] if "(ver" in line
    }
    assert rows == {"random (version 1)": "1", "random (version 2)": "2"}


@pytest.mark.slow
def test_a_file_that_a_plug_in_imports_counts(bench, refused, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (tmp_path / "my_wording.py").write_text("REPORT = 'no edema .'")
    bench("run", "--methods", "mine.py:Mine", *FAST)
    bench("check", "runs", "--baseline", "b.json", "--update")
    (tmp_path / "my_wording.py").write_text("REPORT = 'no nodule is found .'")
    bench("run", "--methods", "mine.py:Mine", *FAST)
    one, other = scores(tmp_path)
    assert one != other
    assert "two versions" in refused("check", "runs", "--baseline", "b.json")


@pytest.mark.slow
def test_a_new_scorer_rescores_old_seeds_and_keeps_their_records(bench, tmp_path, monkeypatch):
    command = ("run", "--methods", "random", *FAST[:-1])
    bench(*command)
    before = results(tmp_path)
    monkeypatch.setattr("metrics.references.VERSION", 99)
    assert "add 0 to --seeds" in bench(*command, "--seeds", "1").err
    shown = bench(*command, "--seeds", "0,1").out
    assert all(word in shown for word in ("version:99", "constant", "±"))
    assert all(record in results(tmp_path) for record in before)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [zero_half, lambda path: path.unlink()])
def test_a_damaged_model_is_named_and_never_used(bench, refused, run, tmp_path, damage):
    bench(*GUIDED, "--set", "sensitivity=3", "--out", "clean")
    damage(run.model / "weights.safetensors")
    assert "weights.safetensors is" in refused("evaluate", run.path, "--split", "val")
    assert "not using the model" in bench(*GUIDED, "--set", "sensitivity=3").err
    assert scores(tmp_path / "clean")[0] in scores(tmp_path / "runs")


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda run: run.state_file.unlink(),
        lambda run: run.state_file.write_text("{"),
        lambda run: zero_half(run.model / "weights.safetensors"),
        lambda run: run.predictions.unlink(),
        lambda run: (run.model / "card.json").write_text("{"),
    ],
)
def test_a_run_without_a_record_is_made_whole_again(bench, run, tmp_path, damage):
    before = scores(tmp_path)
    run.result.unlink()
    damage(run)
    bench(*GUIDED)
    assert scores(tmp_path) == before


@pytest.mark.slow
def test_one_runs_damage_does_not_stop_another(bench, run):
    (run.model / "card.json").write_text('{"train')
    assert "card.json" in bench(*GUIDED, "--set", "ridge=3").err
    bench(*GUIDED, "--metrics", "rouge")


@pytest.mark.slow
def test_edited_predictions_are_not_scored_as_the_models(bench, run, tmp_path):
    original = run.predictions.read_text()
    run.predictions.write_text(original.replace(" .", " indeed ."))
    for more in (("--metrics", "rouge"), ("--protocol", "dcl")):
        assert "has changed since it was scored" in bench(*GUIDED, *more, status=1).err
    run.predictions.unlink()
    bench(*GUIDED, "--metrics", "rouge")
    assert run.predictions.read_text() == original


@pytest.mark.slow
def test_a_rescored_run_keeps_its_role_and_its_probabilities(bench, run, tmp_path):
    bench("run", "--methods", "constant", *FAST)
    for folder in tmp_path.glob("runs/*-seed0"):
        name = folder.name.partition("-")[0].upper()
        bench(
            "score", folder, "--protocol", "r2gen-full", "--name", name, "--out", "new", *FAST[:2]
        )
    assert [record["roc"]["source"] for record in results(tmp_path / "new")] == [
        *("reports", "probabilities")
    ]
    assert "every constant row" in bench("leaderboard", "new").out


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [((), ("--seed", "0")), (("--seed", "3"), ())])
def test_one_file_with_and_without_a_seed_is_one_seed(bench, run, tmp_path, seeds):
    for seed in seeds:
        bench("score", run.path, "--name", "A", "--out", "rows", *FAST[:2], *seed)
    assert [record["seed"] for record in results(tmp_path / "rows")] == [int(max(seeds)[1])]
    again = bench("score", run.path, "--name", "A", "--out", "rows", *FAST[:2], "--seed", "7")
    assert "same predictions as seed" in again.err


@pytest.mark.slow
def test_a_stored_score_outlives_its_program(bench, run, tmp_path, monkeypatch):
    command = ("score", run.path, "--name", "A", "--out", "rows", "--metrics", "bleu,meteor")
    bench(*command)
    before = scores(tmp_path / "rows")
    monkeypatch.setattr("metrics.text.meteor.unavailable", lambda: "it is not installed")
    assert "it is not installed" in bench(*command).err
    assert scores(tmp_path / "rows") == before
    assert before[0]["meteor"]["value"] > 0


def test_cases_are_not_shown_beside_edited_references(bench, refused, tmp_path):
    file = write_annotation(tmp_path / "data") / "annotation.json"
    bench("run", "--methods", "random", "--data", file, *FAST)
    content = json.loads(file.read_text())
    content["test"][0]["report"] += " Edema."
    file.write_text(json.dumps(content))
    assert "not those that were scored" in refused(
        "leaderboard", "runs", "--cases", 2, "--data", file
    )


@pytest.mark.slow
def test_no_ablation_table_replaces_another(bench, tmp_path):
    (tmp_path / "a.toml").write_text('rows = [{ name = "one", method = "constant" }]')
    for _ in range(2):
        for count in (1, 2):
            bench("ablate", "a.toml", "--set", f"candidates={count}", *FAST[:2])
    bench("ablate", "a.toml", "--set", "candidates=3", "--out", "more", *FAST[:2])
    shutil.copytree(tmp_path / "more", tmp_path / "copy")
    bench("leaderboard", "more", "runs", "copy")
    tables = [path.read_text() for path in tmp_path.glob("more/ablation-*.md")]
    assert sorted(text.partition("With candidates=")[2][0] for text in tables) == ["1", "2", "3"]
