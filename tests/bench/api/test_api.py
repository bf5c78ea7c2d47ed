import inspect
import logging
import subprocess
import sys

import pytest

import bench
from bench.runs.folder import RunFolder
from metrics import InputError, Metric, Output, mean_of
from tests.support import ROOT, write_annotation

pytestmark = pytest.mark.usefixtures("small_phantom")
FAST = {"metrics": ["bleu", "cider", "ce"], "device": "cpu"}
LENGTH = f"{ROOT}/docs/examples/length.py:LengthError"
CELL = """
from methods import Method, Prediction

class Mine(Method):
    def train(self, task): pass
    def generate(self, studies): return [Prediction("no edema .")] * len(studies)
    def save(self, folder): pass
    def load(self, folder): pass
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_notebook(cell):
    exec(cell, space := {"__name__": "__main__"})
    return space["Mine"]


@pytest.mark.slow
def test_a_run_returns_typed_records_and_prints_nothing(capsys, caplog):
    with caplog.at_level(logging.INFO, "bench"):
        results = bench.run(["random"], seeds=[0, 1], settings={}, out="mine", **FAST)
    assert capsys.readouterr() == ("", "")
    assert "[2/5] random, seed 1" in caplog.text
    assert [(r.method, r.seed) for r in results] == [
        ("random", 0),
        ("random", 1),
        *[("constant", 0)] * 3,
    ]
    assert [r.overrides for r in results[2:]] == [{"select": "findings"}, {"select": "cider"}, {}]
    cider = results[0].metrics["cider"]
    assert cider.low < cider.value < cider.high
    assert results[0].dataset.synthetic
    assert "±" in str(results)

    stored = bench.read_results("mine")
    assert sorted(stored, key=results.index) == results
    frame = stored.to_dataframe().set_index(["method", "seed"]).sort_index()
    assert list(frame.loc[[("random", 0)], "cider"]) == [cider.value]


@pytest.mark.slow
def test_a_class_from_a_notebook_is_reused_until_it_is_edited(tmp_path):
    def score(cell):
        (record,) = bench.run([from_notebook(cell)], constant=False, **FAST | {"device": "cpu,cpu"})
        return record.experiment, record.value("bleu_1")

    first = score(CELL)
    assert score(f"# run again\n{CELL}") == first
    edited = score(CELL.replace("no edema", "no nodule is found"))
    assert edited[0] != first[0]
    assert edited[1] > first[1]
    with pytest.raises(InputError, match="cannot import a class in memory"):
        bench.run([from_notebook(CELL)], preset="tiny", slurm={"time": 5}, seeds=1)


def test_failures_are_raised_once_the_other_runs_are_done():
    broken = from_notebook(CELL.replace("task): pass", "task): raise SystemExit(3)"))
    with pytest.raises(bench.RunsFailed, match="1 of 4 runs failed") as caught:
        bench.run([broken], **FAST)
    assert [record.method for record in caught.value.results] == ["constant"] * 3
    assert isinstance(caught.value.errors[0].__cause__, SystemExit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["dlc"]}, "did you mean 'dcl'"),
        ({"methods": [dict]}, "not a subclass"),
        ({"methods": [3]}, "a name or a class"),
        ({"methods": "constant", "settings": {"candidates": 1.5}}, "whole number"),
        ({"methods": "random", "seeds": [-1]}, "whole numbers"),
        ({"methods": "random", "metrics": []}, "names no metric"),
    ],
)
def test_bad_input_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        bench.run(**arguments)


def test_a_loaded_run_generates_what_it_predicted(tmp_path):
    data = write_annotation(tmp_path / "data")
    dataset = bench.load_dataset(data=data)
    (record,) = bench.run("random", dataset=dataset, constant=False, **FAST)
    run = bench.load_run(next(tmp_path.glob("runs/random-*")))
    assert run.record == record
    ids = dataset.splits["test"].ids[:3]
    written = run.generate([sorted((data / "images" / name).iterdir()) for name in ids])
    assert [each.report for each in written] == [run.predictions[name] for name in ids]


@pytest.mark.slow
def test_a_users_metric_reaches_the_tables_and_the_drift_gate(bench, tmp_path):
    (tmp_path / "length.py").write_text((ROOT / "docs/examples/length.py").read_text())
    command = ("run", "--methods", "random", "--metrics", "bleu,length.py:LengthError")
    bench(*command)
    assert "Length error ↓" in (tmp_path / "runs" / "leaderboard.md").read_text()
    bench("check", "runs", "--baseline", "b.json", "--update")

    source = (tmp_path / "length.py").read_text()
    (tmp_path / "length.py").write_text(source.replace("errors)", "[2 * e for e in errors])"))
    assert "scoring its predictions" in bench(*command).err
    assert "length_error" in bench("check", "runs", "--baseline", "b.json", status=1).out
    (tmp_path / "length.py").unlink()
    assert "error ↓" in bench("leaderboard", "runs", "--rank-by", "length_error").out


def test_adding_a_metric_keeps_the_others_and_trains_nothing(monkeypatch):
    class Words(Metric):
        outputs = (Output("words"),)

        def statistic(self, pairs):
            return mean_of("words", [len(text.split()) for text in pairs.predictions])

    (before,) = bench.run("random", constant=False, **FAST)
    monkeypatch.setattr("bench.runs.execute.train", lambda *_: pytest.fail("trained again"))
    (after,) = bench.run("random", constant=False, metrics=[Words])
    assert after.metrics == before.metrics | {"words": after.metrics["words"]}
    assert after.per_label == before.per_label
    assert after.resampled("cider") is not None
    assert bench.read_results() == [after]


def test_an_ablation_gets_a_column_for_a_users_metric(tmp_path):
    (tmp_path / "a.toml").write_text('rows = [{ name = "drawn", method = "random" }]')
    results = bench.ablate(tmp_path / "a.toml", metrics=["cider", LENGTH])
    assert f"{results[0].value('length_error'):.3f}" in results.file.read_text()


@pytest.mark.slow
def test_each_steps_loss_goes_to_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    settings = {"epochs": 2, "max_length": 8}
    (record,) = bench.run("kb_base", settings=settings, tensorboard=True, constant=False, **FAST)
    events = EventAccumulator(str(RunFolder(next(tmp_path.glob("runs/kb*"))).tensorboard)).Reload()
    losses = [event.value for event in events.Scalars("step/loss")]
    assert len(losses) == 6
    assert sum(losses[3:]) / 3 == pytest.approx(record.history[1]["loss"], rel=1e-5)
    assert [event.step for event in events.Scalars("epoch/val_cider")] == [1, 2]


def test_the_package_imports_nothing_until_it_is_used():
    code = "import sys, bench; bench.read_results; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert all(inspect.getdoc(getattr(bench, name)) for name in bench.__all__)
