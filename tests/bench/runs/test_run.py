import json
import os
import signal
import subprocess
import sys
import time

import pytest
from safetensors import safe_open

from bench.cli import app
from bench.runs.experiment import configure
from bench.runs.folder import RunFolder
from methods.registry import find
from tests.support import EXAMPLES, results, write_annotation

pytestmark = pytest.mark.usefixtures("small_phantom")
QUICK = ("--set", "epochs=1", "--set", "max_length=12", "--no-constant")
PLUG_IN = """
from methods import Method, Prediction

class Mine(Method):
    def train(self, task): {train}
    def generate(self, studies): return {generate}
    def save(self, folder): pass
    def load(self, folder): pass
"""


def plug_in(folder, train="pass", generate="[Prediction('no edema .')] * len(studies)"):
    (folder / "mine.py").write_text(PLUG_IN.format(train=train, generate=generate))
    return "mine.py:Mine"


@pytest.mark.slow
def test_a_run_leaves_a_whole_folder_and_is_not_repeated(bench, tmp_path):
    command = ("run", "--methods", "dcl,kb_align", "--seeds", "0,1", *QUICK[:-1])
    first = bench(*command)
    assert "preset tiny (the default on phantom)" in first.err
    assert "--dataset iu_xray" in first.out.splitlines()[-1]
    for text in (first.out, (tmp_path / "runs" / "leaderboard.md").read_text()):
        assert all(word in text for word in ("SYNTHETIC", "dcl", "kb_align", "constant", "±"))

    folder = RunFolder(next(tmp_path.glob("runs/dcl-*-seed1")))
    record = json.loads(folder.result.read_text())
    assert (record["format_version"], record["method"], record["seed"]) == (2, "dcl", 1)
    assert record["config"] == folder.read_config().config
    assert record["dataset"]["synthetic"] is True
    assert record["details"]["triplets"] == "builtin"
    assert set(record["shuffled"]) == set(record["metrics"]) >= {"meteor", "ce_precision_macro"}
    assert record["timings"]["train_seconds"] > 0
    assert "torch" in record["versions"]
    rows = [json.loads(line) for line in folder.predictions.read_text().splitlines()]
    assert [list(row) for row in rows] == [["id", "report"]] * 12
    assert record["distinct_reports"] == len({row["report"] for row in rows})
    assert [entry["epoch"] for entry in folder.history()] == [1]
    with safe_open(folder.model / "weights.safetensors", "pt") as weights:
        assert weights.get_tensor("retrieval.rows").max() >= 0
    assert not folder.scratch.exists()
    marked = {path.parts[-3].split("-")[0] for path in tmp_path.glob("runs/*/model/HOLDS_*")}
    assert marked == {"constant"}

    before = results(tmp_path)
    assert bench(*command).err.count("already finished") == 8
    assert results(tmp_path) == before


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_to_the_same_predictions(bench, tmp_path, sent):
    data = write_annotation(tmp_path / "data")
    command = ["run", "--methods", "dcl", "--dataset", "iu_xray", "--data", str(data)]
    command += ["--preset", "tiny", "--device", "cpu", *QUICK, "--set", "epochs=8"]
    child = subprocess.Popen([sys.executable, "-m", "bench", *command, "--out", "killed"])
    while child.poll() is None and not list(tmp_path.glob("killed/*/checkpoint/last.safetensors")):
        time.sleep(0.01)
    child.send_signal(sent)
    child.wait()
    assert "resuming at step" in bench(*command, "--out", "killed").err
    assert "NOT the standard split" in bench(*command, "--out", "whole").out
    for name in ("predictions.jsonl", "model/weights.safetensors"):
        killed, whole = (next(tmp_path.glob(f"{out}/*/{name}")) for out in ("killed", "whole"))
        assert killed.read_bytes() == whole.read_bytes()


@pytest.mark.slow
def test_a_run_that_only_decodes_differently_is_not_trained_again(bench, tmp_path):
    command = ("run", "--methods", "kb_base", *QUICK)
    bench(*command)
    reused = bench(*command, "--set", "decoding=mbr")
    assert "using its model" in reused.err
    assert "epoch 1" not in reused.err
    assert "epoch 1" in bench(*command, "--set", "decoding=mbr", "--out", "alone").err
    texts = [path.read_text() for path in tmp_path.glob("runs/*/predictions.jsonl")]
    assert len(set(texts)) == 2
    assert next(tmp_path.glob("alone/*/predictions.jsonl")).read_text() in texts


@pytest.mark.slow
def test_changed_settings_data_or_code_get_a_new_folder(bench, tmp_path):
    data = write_annotation(tmp_path / "data")

    def count(method, *more):
        bench("run", "--methods", method, "--dataset", "iu_xray", "--data", data, QUICK[-1], *more)
        return len(results(tmp_path))

    assert count("constant") == 1
    assert count("constant", "--set", "candidates=60") == 1
    assert count("constant", "--set", "candidates=2") == 2
    data = data.rename(tmp_path / "moved")
    assert count("constant") == 2
    one, other = sorted(data.glob("images/*train-0000/*"))
    one.write_bytes(other.read_bytes())
    assert count("constant") == 3
    assert count(plug_in(tmp_path)) == 4
    assert count(plug_in(tmp_path, train="return None")) == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ({"train": "1 / 0"}, "ZeroDivisionError"),
        ({"train": "raise SystemExit(3)"}, "SystemExit"),
        ({"train": "raise OSError(28, 'No space')"}, "disk is full"),
        ({"train": "raise __import__('torch').OutOfMemoryError()"}, "batch_size"),
        ({"generate": "[]"}, "0 reports for 8 studies"),
        ({"generate": "['text'] * len(studies)"}, "methods.Prediction"),
    ],
)
def test_a_crash_does_not_take_the_other_runs_with_it(bench, tmp_path, code, message):
    done = bench("run", "--methods", f"{plug_in(tmp_path, **code)},random", QUICK[-1], status=1)
    assert message in done.err
    assert "Traceback" not in done.err
    assert [record["method"] for record in results(tmp_path)] == ["random"]


def test_an_interruption_says_how_to_continue(bench, tmp_path):
    stop = "__import__('signal').raise_signal(15)"
    assert (
        "repeat the command" in bench("run", "--methods", plug_in(tmp_path, stop), status=130).err
    )


@pytest.mark.slow
def test_a_failure_in_scoring_costs_neither_training_nor_decoding(bench, tmp_path, monkeypatch):
    command = ("run", "--methods", "kb_base", *QUICK)
    with monkeypatch.context() as patch:
        patch.setattr("bench.runs.results.scored_fields", lambda *_: 1 / 0)
        bench(*command, status=1)
    for stage in ("train", "generate"):
        monkeypatch.setattr(f"bench.runs.execute.{stage}", lambda *_: pytest.fail("done twice"))
    bench(*command)
    assert len(results(tmp_path)) == 1
    assert not list(tmp_path.glob("runs/*/error.txt"))


def test_missing_meteor_is_said_first_and_made_good_later(bench, tmp_path, monkeypatch):
    command = ("run", "--methods", "kb_base", *QUICK)
    with monkeypatch.context() as patch:
        patch.setattr("metrics.text.meteor.unavailable", lambda: "pycocoevalcap is not installed")
        said = bench(*command).err
    assert said.index("METEOR will be missing") < said.index("epoch 1")
    assert results(tmp_path)[0]["metrics"]["meteor"]["value"] is None
    assert "epoch" not in bench(*command).err.replace("epochs=1", "")
    assert results(tmp_path)[0]["metrics"]["meteor"]["value"] >= 0


def test_two_processes_cannot_write_one_run(bench, tmp_path):
    command = ("run", "--methods", "random", QUICK[-1])
    bench(*command)
    folder = RunFolder(next(tmp_path.glob("runs/random-*")))
    folder.result.unlink()
    with folder.locked():
        assert "another process" in bench(*command, status=1).err


@pytest.mark.slow
def test_settings_go_to_the_methods_that_have_them(bench, tmp_path):
    settings = ("--set", "Pooled.epochs=2", "--set", "bins=3", *QUICK)
    bench("run", "--methods", ",".join([*EXAMPLES, "kb_base"]), *settings)
    assert {record["method"]: record["overrides"] for record in results(tmp_path)} == {
        "Brightness": {"bins": 3},
        "Pooled": {"epochs": 2, "max_length": 12},
        "kb_base": {"epochs": 1, "max_length": 12},
    }


def test_a_package_can_register_a_method(bench, tmp_path, monkeypatch):
    plug_in(tmp_path)
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bench.methods]\nshipped = mine:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "shipped" in bench("list").out
    bench("run", "--methods", "shipped", QUICK[-1])
    assert results(tmp_path)[0]["method"] == "shipped"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--methods dcl,kb_algn", "did you mean 'kb_align'"),
        ("--methods ,", "names no method"),
        ("--methods absent.py:X", "no file absent.py"),
        ("--methods dcl --set epoch=3", "did you mean 'epochs'"),
        ("--methods dcl --set dlc.epochs=3", "did you mean 'dcl'"),
        ("--methods dcl --set epochs", "KEY=VALUE"),
        ("--methods dcl --set epochs=1.5", "whole number"),
        ("--methods dcl --set epochs=0", "at least 1"),
        ("--methods dcl --set learning_rate=nan", "takes a number"),
        ("--methods dcl --set irc=maybe", "true or false"),
        ("--methods dcl --set graph=statik", "did you mean 'static'"),
        ("--methods dcl --set graph_heads=5", "must divide width"),
        ("--methods random,dcl --set entities=absent.json", "cannot read absent.json"),
        ("--methods dcl --seeds 0,x", "--seeds"),
        ("--methods dcl --preset light", "did you mean 'lite'"),
        ("--methods dcl --device nonsense", "--device nonsense"),
        ("--methods dcl --dataset iu-xray", "did you mean 'iu_xray'"),
        ("--methods dcl --dataset mimic_cxr", "needs --data"),
        ("--methods dcl --data .", "the manifest itself"),
        ("--methods dcl --data absent", "there is no absent"),
        ("--methods dcl --dataset phantom --data .", "takes no --data"),
        ("--methods dcl --dataset mimic_cxr:units=study --data .", "did you mean 'unit'"),
        ("--methods dcl --slurm time=5", "needs --preset"),
        ("--methods dcl --dataset iu_xray --data .", "no annotation.json"),
        ("--method dcl", "--method"),
    ],
)
def test_mistakes_are_refused_before_any_work(refused, tmp_path, arguments, message):
    assert message in refused("run", *arguments.split())
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["metrics.py", "methods.py", "leaderboards/__init__.py"])
def test_a_file_that_hides_our_package_is_named(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("raise RuntimeError")

    def start(*flags):
        command = [sys.executable, *flags, "-m", "bench", "list"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    done = start()
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert name.replace("/", os.sep) in done.stderr
    assert "kb_align" in start("-P").stdout


def test_help_waits_for_nothing_heavy():
    code = "import sys, bench.cli; bench.cli.main(['run', '--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--methods" in loaded
    assert not {"torch", "matplotlib", "sklearn", "transformers", "PIL"} & set(loaded)


def test_the_first_page_of_help_is_typers(bench, capsys, monkeypatch):
    """If this fails, bring bench/cli/overview.py up to date."""
    for columns in (40, 60, 79, 80, 81, 87, 95, 200):
        monkeypatch.setenv("COLUMNS", str(columns))
        quick = bench("--help").out
        assert app.main(["--help"]) == 0
        assert quick == capsys.readouterr().out


def test_list_shows_each_presets_settings(bench):
    rows = {line.split()[0]: line.split()[1:5] for line in bench("list", "dcl").out.splitlines()}
    assert rows["encoder"] == [
        "builtin",
        "facebook/dinov2-small",
        "timm/resnet18.a1_in1k",
        "google/vit-base-patch16-224",
    ]
    assert "65536" in bench("list", "dcl", "--dataset", "mimic_cxr").out


def test_a_plug_in_may_lack_a_preset(bench, refused, small_phantom, tmp_path):
    (tmp_path / "old.py").write_text(
        "from methods.models.baselines import Constant\n"
        "class Old(Constant):\n @classmethod\n"
        " def preset(cls, preset, dataset): return {'tiny': {}, 'paper': {}}[preset]"
    )
    assert bench("list", "old.py:Old").out.split()[:4] == ["Setting", "tiny", "paper", "Meaning"]
    assert "no preset lite" in refused("run", "--methods", "old.py:Old", "--preset", "lite")


def test_unfreezing_the_encoder_of_lite_does_not_start_flipping_images():
    def configured(**changes):
        return configure(find("kb_align"), "lite", "iu_xray", changes)

    assert not configured(freeze_encoder="false").config.flip
    assert configured(freeze_encoder="false", flip="true").overrides["flip"]
