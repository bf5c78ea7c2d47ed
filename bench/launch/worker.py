"""One run in a process of its own, which is told what to do by a job file."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench.launch.options import Setup
from bench.progress import fail, say
from bench.runs.experiment import Experiment
from bench.runs.folds import Fold
from bench.runs.runner import Run
from metrics.base.storage import write_json
from metrics.base.typed import read_stored
from metrics.registry import DEFAULT, split_specs

FORMAT_VERSION = 1


@dataclass(frozen=True)
class JobFile:
    arguments: dict[str, Any]
    """Those of `bench.run`, and for one run of a cross-validation its `fold`."""
    format_version: int = FORMAT_VERSION


def read_job(path: Path) -> dict[str, Any]:
    return read_stored(path, JobFile, FORMAT_VERSION).arguments


@dataclass(frozen=True)
class Worker:
    title: str
    job: Path
    result: Path

    @property
    def log(self) -> Path:
        return self.job.with_suffix(".log")

    def start(self, *arguments: str, **environment: str) -> "subprocess.Popen[bytes]":
        python = [sys.executable, "-P"] if sys.flags.safe_path else [sys.executable]
        with self.log.open("ab") as log:
            # In a group of its own, so that Ctrl-C reaches it once, from us, and it can save.
            return subprocess.Popen(
                [*python, "-m", "bench", "job", *arguments, "--", str(self.job)],
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def report(self) -> None:
        if self.result.exists():
            say(f"{self.title}: finished")
            return
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        causes = [line.removeprefix("error: ") for line in lines[-2:] if line.startswith("error: ")]
        fail(f"{causes[0] if causes else f'{self.title} was stopped'} (log in {self.log})")


def stop(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    """Ask them to save and leave. On Windows, SIGTERM would kill at once."""
    for process in processes:
        process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
    for process in processes:
        process.wait()


def can_hand_over(setup: Setup, experiment: Experiment) -> bool:
    """Whether another process could find the method and the dataset: both must have a name."""
    return experiment.entry.spec is not None and isinstance(setup.options.dataset, str | None)


def make_worker(setup: Setup, run: Run, title: str, validating: bool = False) -> Worker:
    """A metric or labeler that is only in our memory is left out, for this process to add."""
    options, scoring = setup.options, setup.options.scoring
    metrics = split_specs(scoring.metrics) if isinstance(scoring.metrics, str) else scoring.metrics
    arguments = {
        "methods": [run.experiment.entry.spec],
        "seeds": [run.seed],
        "settings": run.experiment.overrides,
        "constant": False,
        "stop_at": "validation" if validating else "test",
        "dataset": options.dataset,
        "data": options.data and str(options.data),
        "preset": setup.preset,
        "out": str(options.out),
        "tensorboard": options.tensorboard,
        "metrics": [metric for metric in metrics if isinstance(metric, str)] or DEFAULT,
        "labeler": scoring.labeler if isinstance(scoring.labeler, str) else "builtin",
        "protocol": scoring.protocol,
        "uncertain": scoring.uncertain,
        "reference_labels": scoring.reference_labels and str(scoring.reference_labels),
    }
    if isinstance(fold := run.runner.dataset, Fold):
        arguments |= {"folds": fold.count, "fold": fold.number}
    folder = run.folder
    job = options.out / "logs" / f"{folder.path.name}.json"
    write_json(job, asdict(JobFile(arguments)))
    return Worker(title, job, folder.validation_result if validating else folder.result)
