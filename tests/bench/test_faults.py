"""A full disk, a kill and a second command, at each step that changes what is stored."""

import errno
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import redirect_stderr, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from bench.cli import main
from bench.datasets import image_cache
from bench.runs.search import find_records
from metrics.base import cache
from tests.support import results, write_annotation

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the commands are forked"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

# It notes each piece of work in a file, outside what the tests compare.
PLUG_IN = """
import os, time
from methods import Method, Prediction

class Mine(Method):
    def train(self, task):
        print("train", os.getpid(), file=open("work", "a"), flush=True)
        time.sleep(int(os.environ.get("TRAINING_SECONDS", 0)))
    def generate(self, studies):
        print("generate", file=open("work", "a"), flush=True)
        return [Prediction(f"no edema {each.sum()} .") for each in studies.images(slice(None))]
    def studies_per_call(self): return 2
    def save(self, folder): (folder / "weights").write_text("1")
    def load(self, folder): pass
"""
SCORES = ["--metrics", "rouge"]
RUN = ["run", "--methods", "mine.py:Mine", "--data", "data", "--preset", "tiny", "--no-constant"]
COMMANDS = {
    "run": [*RUN, *SCORES],
    "evaluate": ["evaluate", "runs", "--data", "other", "--method", "mine.py:Mine", *SCORES],
    "score": ["score", "said.txt", "--references", "true.txt", "--name", "Theirs", *SCORES],
}
FINISHED = ("card.json", "predictions.jsonl", "result.json")


def forked(command, prepare=lambda: None):
    """The exit status and the lines of error of a command in a process of its own."""

    def child():
        prepare()
        with Path("said").open("w") as said, redirect_stderr(said):
            status = main(command)
        sys.exit(status)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode, errors(Path("said").read_text())


def errors(text):
    assert "Traceback" not in text
    return [line for line in text.splitlines() if line.startswith("error: ")]


def at_step(patch, step, fault, *functions):
    """Call `fault` before each call of the functions from this one on."""
    calls = itertools.count()
    for module, name in functions:

        def wrapped(*arguments, function=getattr(module, name), **options):  # noqa: B008
            if next(calls) >= step:
                fault()
            return function(*arguments, **options)

        patch.setattr(module, name, wrapped)


def stored():
    files = {path: path.is_file() and path.read_bytes() for path in Path("runs").glob("*/**/*")}
    for path in files:
        if path.name in ("result.json", "state.json"):
            content = json.loads(files[path]).items()
            files[path] = {k: v for k, v in content if k != "timings" and "seconds" not in k}
    return files


def work():
    return Path("work").read_text().count("\n")


@pytest.fixture(params=COMMANDS)
def trial(request, bench, tmp_path, monkeypatch):
    """Runs `attempt(command, step)` from the same start for each step, until it returns False.
    After each, the same command must end as an unbroken one does, and redo at most one piece."""
    command = COMMANDS[request.param]
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (tmp_path / "said.txt").write_text("No edema.\nA small effusion.\n")
    (tmp_path / "true.txt").write_text("No effusion.\nA small effusion.\n")
    write_annotation(tmp_path / "data", (2, 1, 3))
    write_annotation(tmp_path / "other", (1, 1, 4))
    (tmp_path / "runs").mkdir()
    if request.param == "evaluate":
        bench(*COMMANDS["run"])
    shutil.copytree("runs", "start")

    monkeypatch.setattr("gc.collect", lambda: 0)  # which would be half of the time

    def restart():
        shutil.rmtree("runs")
        shutil.copytree("start", "runs")
        Path("work").write_text("")

    def call(attempt):
        restart()
        bench(*command)
        whole, pieces = stored(), work()
        for step in itertools.count():
            restart()
            if not attempt(command, step):
                assert step >= 3
                return
            done = {p: p.stat().st_ino for p in Path("runs").rglob("*") if p.name in FINISHED}
            assert "warning" not in bench(*command).err
            assert stored() == whole, step
            assert work() <= pieces + 1
            if request.param != "score":  # which writes its row again
                assert {path: path.stat().st_ino for path in done} == done

    return call


def test_a_full_disk(trial, capsys):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    def attempt(command, step):
        with pytest.MonkeyPatch.context() as patch:
            at_step(patch, step, full, (os, "fsync"))
            status = main(command)
        said = [line for line in errors(capsys.readouterr().err) if "runs failed" not in line]
        assert ["the disk is full at runs/" in line for line in said] == [True] * bool(status)
        assert not list(Path("runs").rglob("*.partial"))
        return status

    trial(attempt)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_kill(trial):
    def attempt(command, step):
        changes = (os, "replace"), (shutil, "rmtree")
        status, _ = forked(command, lambda: at_step(pytest.MonkeyPatch(), step, die, *changes))
        assert status in (0, -signal.SIGKILL)
        return status

    trial(attempt)


def test_a_second_command(trial, bench):
    def attempt(command, step):
        others, patch = [], pytest.MonkeyPatch()

        def interfere():
            patch.undo()
            others.append(forked(command))

        at_step(patch, step, interfere, (os, "replace"))
        try:
            bench(*command)
        finally:
            patch.undo()
        for status, said in others:
            assert "another process is working on runs/" in said[0] if status else not said
        return others

    trial(attempt)


@pytest.mark.parametrize("step", range(5))
def test_a_kill_loses_no_decoded_image(bench, tmp_path, monkeypatch, step):
    """At each entry in the cache's logs after the first split's pixels, and at their renaming."""
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    command = ["data", "check", "--data", str(write_annotation(tmp_path / "data", (1, 1, 1)))]
    changes = (os, "replace"), (cache, "_add_entry")
    status, _ = forked(command, lambda: at_step(pytest.MonkeyPatch(), 3 + step, die, *changes))
    assert status == -signal.SIGKILL
    decoded, read = [], image_cache.read_image
    monkeypatch.setattr(image_cache, "read_image", lambda path: decoded.append(path) or read(path))
    bench(*command)
    assert len(decoded) == 4


@pytest.mark.slow
def test_the_workers_of_a_killed_command_let_go_of_their_runs(bench, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    write_annotation(tmp_path / "data", (2, 1, 3))
    (tmp_path / "work").touch()
    command = [sys.executable, "-m", "bench", *COMMANDS["run"], "--device", "cpu,cpu"]
    parent = subprocess.Popen(command, env=os.environ | {"TRAINING_SECONDS": "300"})
    while not work() and parent.poll() is None:
        time.sleep(0.05)
    parent.kill()
    parent.wait()
    try:
        FileLock(next(tmp_path.glob("runs/Mine-*")) / ".lock").acquire(timeout=60).lock.release()
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.kill(int(Path("work").read_text().split()[1]), signal.SIGKILL)
        raise
    bench(*COMMANDS["run"])
    assert len(results(tmp_path)) == 1


def test_a_saved_row_takes_nothing_from_a_stopped_one(bench, tmp_path):
    (tmp_path / "said.txt").write_text("No edema.\nA small effusion.\n")
    (tmp_path / "true.txt").write_text("No effusion.\nA small effusion.\n")
    bench(*COMMANDS["score"])
    (row,) = tmp_path.glob("runs/Theirs-*")
    (row / "result.json").rename(row / "probabilities.jsonl")
    bench(*COMMANDS["score"])
    assert not (row / "probabilities.jsonl").exists()


def test_records_are_found_while_another_command_deletes_a_folder(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-2/runs", tmp_path / "runs")
    scandir, expected = os.scandir, find_records([tmp_path]).keys()

    def vanishing(path):
        return scandir(tmp_path / "gone" if Path(path).name == "checkpoint" else path)

    monkeypatch.setattr(os, "scandir", vanishing)
    assert find_records([tmp_path]).keys() == expected
