"""One run in a process of its own: `python -m bench.launch.worker JOB.json [DEVICE]`."""

import logging
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Thread
from typing import Any

from bench import migrate
from bench.launch.setup import Setup, set_up
from bench.runs.execute import execute
from bench.runs.folds import Fold
from bench.runs.job import Job
from leaderboards.record import FORMAT_VERSION
from methods.registry import find
from metrics.base import console
from metrics.base.cache import disk_full
from metrics.base.errors import InputError, one_line
from metrics.base.hub import scoring_on
from metrics.base.storage import write_json, write_text
from metrics.registry import DEFAULT, split_specs

_log = logging.getLogger("bench.launch.worker")
_PARENT = "_BENCH_PARENT"


class RunError(RuntimeError):
    """One run failed. What it raised, if it ran in this process, is the `__cause__`."""


def failure(job: Job, error: BaseException) -> RunError:
    """One line on what went wrong. The traceback of a bug goes into the run's folder."""
    import torch

    if isinstance(error, InputError):
        reason = str(error)
    elif full := disk_full(error):
        reason = full
    elif isinstance(error, torch.OutOfMemoryError):
        reason = "out of GPU memory; try a smaller --set batch_size=…, or --preset compact"
    else:
        with suppress(OSError):
            write_text(job.folder.error, traceback.format_exc())
        reason = f"{type(error).__name__}: {one_line(error)} (traceback in {job.folder.error})"
    traceback.clear_frames(error.__traceback__)  # they hold the model, and so its GPU memory
    found = RunError(f"{job.title} failed: {reason}")
    found.__cause__ = error
    return found


@dataclass(frozen=True, kw_only=True)
class JobFile:
    format_version: int = FORMAT_VERSION
    method: str
    settings: dict[str, Any]
    seed: int
    version: int
    split: str
    labeler: str
    lean: bool = False
    fold: int | None
    options: dict[str, Any]
    """The arguments of `set_up`."""


@dataclass(frozen=True)
class Worker:
    title: str
    file: Path
    result: Path

    @property
    def log(self) -> Path:
        return self.file.with_suffix(".log")

    def start(self, *device: str, **environment: str) -> "subprocess.Popen[bytes]":
        # It imports from where we do, and from nowhere else.
        path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
        with self.log.open("ab") as log:
            # In a group of its own, so that Ctrl-C reaches it once, from us, and it can save.
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "bench.launch.worker", str(self.file), *device],
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | environment | {"PYTHONPATH": path, _PARENT: str(os.getpid())},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def lines(self) -> list[str]:
        """The whole lines of its log."""
        return self.log.read_text(errors="replace").split("\n")[:-1] if self.log.exists() else []

    def report(self) -> None:
        if self.result.exists():
            _log.info(f"{self.title}: finished")
            return
        errors = [line for line in self.lines()[-1:] if line.startswith("error: ")]
        silent = f"{self.title} was stopped, or ran out of memory or disk space"
        cause = errors[0].removeprefix("error: ") if errors else silent
        _log.error(f"{cause} (log in {self.log})")


def can_hand_over(setup: Setup, job: Job) -> bool:
    """Whether another process could find the method and the dataset: both must have a name."""
    return job.experiment.entry.spec is not None and isinstance(setup.dataset, str | None)


def make_worker(setup: Setup, job: Job, title: str) -> Worker:
    """A metric or labeler that is only in our memory is left out, for this process to add."""
    workspace, scoring, dataset = setup.workspace, setup.workspace.scoring, job.workspace.dataset
    metrics = split_specs(scoring.metrics) if isinstance(scoring.metrics, str) else scoring.metrics
    options = {
        "dataset": setup.dataset,
        "data": workspace.data.path and str(workspace.data.path),
        "preset": setup.preset,
        "device": setup.device,
        "out": str(workspace.out),
        "tensorboard": workspace.tensorboard,
        "folds": len(workspace.folds) or None,
        "unsplit_is_test": workspace.dataset.is_test_alone,
        "metrics": [metric for metric in metrics if isinstance(metric, str)] or DEFAULT,
        "labeler": scoring.labeler if isinstance(scoring.labeler, str) else "builtin",
        "protocol": scoring.protocol,
        "uncertain": scoring.uncertain,
        "reference_labels": scoring.reference_labels and str(scoring.reference_labels),
    }
    content = JobFile(
        method=str(job.experiment.entry.spec),
        settings=job.experiment.overrides,
        seed=job.seed,
        version=job.version,
        split=job.split,
        labeler=job.labeler,
        lean=job.lean,
        fold=dataset.number if isinstance(dataset, Fold) else None,
        options=options,
    )
    file = workspace.out / "logs" / f"{job.folder.path.name}.json"
    write_json(file, asdict(content))
    return Worker(
        title, file, job.folder.validation_result if job.split == "val" else job.folder.result
    )


def run_side_by_side(workers: Sequence[Worker], devices: Sequence[str], cores: int) -> None:
    """One worker at a time on each device, with the cores divided between them. What they log is
    passed on, under each one's title."""
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, cores // len(devices))))
    waiting, shown = list(workers), {worker: len(worker.lines()) for worker in workers}
    running: dict[int, tuple[Worker, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot, (worker, process) in list(running.items()):
                has_ended, lines = process.poll() is not None, worker.lines()
                for line in lines[shown[worker] :]:
                    if line.startswith("  "):
                        _log.info(f"{worker.title}: {line.strip()}")
                    elif line.startswith("warning: "):
                        _log.warning(f"{worker.title}: {line.removeprefix('warning: ')}")
                shown[worker] = len(lines)
                if has_ended:
                    running.pop(slot)[0].report()
            for slot, device in enumerate(devices):
                if slot not in running and waiting:
                    worker = waiting.pop(0)
                    _log.info(f"{worker.title}: on {device}, log in {worker.log}")
                    running[slot] = worker, worker.start(device, OMP_NUM_THREADS=threads)
            time.sleep(0.25)
    finally:
        stop([process for _, process in running.values()])


def stop(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    """Ask them to save and leave. On Windows, SIGTERM would kill at once."""
    for process in processes:
        process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
    for process in processes:
        process.wait()


def main(file: str, device: str | None = None) -> int:
    """The exit status is that of the command line."""
    if os.name == "posix" and (parent := os.environ.pop(_PARENT, None)):
        Thread(target=_stop_with, args=(int(parent),), daemon=True).start()
    try:
        with console.attached():
            return _work(migrate.read(Path(file), JobFile), device)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _stop_with(parent: int) -> None:
    """A killed command's workers save and leave, or its repetition would find their runs locked."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os.kill(os.getpid(), signal.SIGTERM)


def _work(given: JobFile, device: str | None) -> int:
    entry = find(given.method)
    given.options["device"] = device or given.options.get("device")
    setup = set_up(**given.options)
    experiment = setup.experiment(entry, given.settings)
    job = Job(setup.workspace, experiment, given.seed, given.version, given.split, given.labeler)
    job = replace(job, lean=given.lean)
    job = job.folds[given.fold - 1] if given.fold else job
    try:
        with scoring_on(setup.devices[0]):
            execute(job)
    except (Exception, SystemExit) as error:
        _log.error(str(failure(job, error)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
