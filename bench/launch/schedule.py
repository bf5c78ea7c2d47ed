"""Many runs on one dataset: checked first, then run, whatever happens to the others."""

import errno
import gc
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from bench.datasets import audit
from bench.launch import local, slurm, torchrun
from bench.launch.options import Setup
from bench.launch.worker import can_hand_over, make_worker
from bench.progress import fail, say, warn
from bench.runs import machine
from bench.runs.experiment import Experiment, Job
from bench.runs.runner import Runner
from leaderboards.record import Record
from metrics.base.errors import InputError, one_line
from metrics.base.storage import write_text


class RunError(RuntimeError):
    """One run failed. What it raised, if it ran in this process, is the `__cause__`."""


Outcome = Record | RunError
Start = Callable[[Sequence[Job], bool], list[Outcome]]
"""Runs some jobs, only as far as validation if told so, and gives each one's outcome."""


def run_all(setup: Setup, jobs: Sequence[Job], validating: bool = False) -> list[Outcome]:
    """Each job's record, or its failure. Equal jobs run once. Other ranks than 0 get nothing."""
    with launched(setup, jobs, validating) as start:
        return start(jobs, validating) if start else []


@contextmanager
def launched(setup: Setup, jobs: Sequence[Job], validating: bool) -> Iterator[Start | None]:
    """Check the jobs, and give a function that runs any of them. Under torchrun the other ranks
    follow whatever rank 0 starts, and get None once it has left the block."""
    runner = setup.runner

    def start(some: Sequence[Job], validating: bool) -> list[Outcome]:
        paths = [runner.folder(*job).path for job in some]
        results = _run(setup, dict(zip(paths, some, strict=True)), validating)
        return [results[path] for path in paths]

    with torchrun.joined(runner.runtime.device):
        if torchrun.is_follower():
            torchrun.follow(runner, {runner.folder(*job).path: job for job in jobs})
            yield None
            return
        _announce(setup, jobs)
        _check(setup, jobs, validating)
        try:
            yield start
        except KeyboardInterrupt:
            say("interrupted; repeat the command to continue from where it stopped")
            raise


def _run(setup: Setup, jobs: Mapping[Path, Job], validating: bool) -> dict[Path, Outcome]:
    runner, parameters, workers = setup.runner, setup.options.slurm, {}
    results: dict[Path, Outcome] = {}
    for number, (path, (experiment, seed)) in enumerate(jobs.items(), 1):
        title = f"[{number}/{len(jobs)}] {experiment.label}, seed {seed}"
        if record := runner.finished(experiment, seed, validating):
            say(f"{title}: already finished, skipping")
            results[path] = record
        elif runner.needs_only_scoring(experiment, seed, validating):
            say(f"{title}: already finished, but not with these scores; scoring its predictions")
            results[path] = _attempt(runner, experiment, seed, validating)
        elif (parameters or len(setup.devices) > 1) and can_hand_over(setup, experiment):
            workers[path] = make_worker(setup, experiment, seed, title, validating)
        else:
            say(f"{title}: {path}")
            results[path] = _attempt(runner, experiment, seed, validating)
            gc.collect()  # a model in a reference cycle would keep its memory through the next run
    if workers and parameters:
        slurm.run_on_slurm(list(workers.values()), parameters, runner.out / "logs")
    elif workers:
        local.run_locally(list(workers.values()), setup.devices)
    for path, worker in workers.items():
        if runner.needs_only_scoring(*jobs[path], validating):
            results[path] = _attempt(runner, *jobs[path], validating)
        else:
            results[path] = RunError(f"{worker.title} failed; its log is {worker.log}")
    return results


def _announce(setup: Setup, jobs: Sequence[Job]) -> None:
    runner, hardware = setup.runner, machine.hardware(setup.runner.runtime.device)
    for line in audit.facts(runner.dataset):
        say(line)
    place = (
        "on Slurm" if setup.options.slurm else f"{hardware['precision']} on {hardware['device']}"
    )
    say(f"preset {setup.preset} ({setup.reason}), {place}")
    if runner.runtime.device.startswith("cuda") and hardware["precision"] != "bf16":
        say("note: this card has no bf16, so it computes in fp32")
    for name, reason in runner.test.unavailable().items():
        if (column := runner.test.outputs[name]).headline:
            warn(f"{column.title} will be missing, since {reason}; run again later to fill it in")
    reads_pixels = any("pixels" in experiment.inputs for experiment, _ in jobs)
    for line in audit.leaks(runner.dataset, runner.studies if reads_pixels else None):
        warn(line)


def _check(setup: Setup, jobs: Sequence[Job], validating: bool) -> None:
    """Stop now for what would stop a later run, such as weights that cannot be had."""
    runner = setup.runner
    runner.out.mkdir(parents=True, exist_ok=True)
    waiting = {
        runner.key(job[0]): job[0]
        for job in jobs
        if not (runner.finished(*job, validating) or runner.needs_only_scoring(*job, validating))
    }
    for experiment in waiting.values():
        if setup.options.slurm and not can_hand_over(setup, experiment):
            raise InputError(
                "a Slurm job cannot import a class in memory; give it as FILE.py:CLASS"
            )
        try:
            experiment.entry.cls(experiment.config, runner.runtime).check()
        except InputError as error:
            raise InputError(f"{experiment.entry.name}: {error}") from error
        except Exception as error:  # a plug-in's bug, which is no reason to stop the others
            warn(f"{experiment.label} failed its check: {one_line(error)}")


def _attempt(runner: Runner, experiment: Experiment, seed: int, validating: bool) -> Outcome:
    try:
        return runner.validate(experiment, seed) if validating else runner.run(experiment, seed)
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError):
            reason = str(error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            reason = "the disk is full; free some space and repeat the command to resume"
        elif isinstance(error, torch.OutOfMemoryError):
            reason = "out of GPU memory; try a smaller --set batch_size=…, or --preset lite"
        else:
            file = runner.folder(experiment, seed).error
            with suppress(OSError):
                write_text(file, traceback.format_exc())
            reason = f"{type(error).__name__}: {one_line(error)} (traceback in {file})"
        failure = RunError(f"{experiment.label}, seed {seed} failed: {reason}")
        if torchrun.launched():  # the other ranks may be anywhere in the run that failed
            raise failure from error
        fail(str(failure))
        traceback.clear_frames(error.__traceback__)  # they hold the model, and so its GPU memory
        failure.__cause__ = error
        return failure
