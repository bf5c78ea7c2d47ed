"""Many runs on one dataset: checked first, then run, whatever happens to the others."""

import errno
import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from bench.launch import local, slurm, torchrun
from bench.launch.announce import announce
from bench.launch.options import Setup
from bench.launch.worker import can_hand_over, make_worker
from bench.progress import fail, say, warn
from bench.runs.cross_validation import CrossValidation
from bench.runs.experiment import Experiment, Job
from bench.runs.runner import Run, Runner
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
        if isinstance(runner, CrossValidation):
            results = _cross_validate(setup, runner, some)
        else:
            results = _run(setup, [Run(runner, *job) for job in some], validating)
        return [results[runner.folder(*job).path] for job in some]

    with torchrun.joined(runner.runtime.device):
        if torchrun.is_follower():
            torchrun.follow(run for job in jobs for run in _runs(setup, job))
            yield None
            return
        announce(setup, jobs)
        _check(setup, jobs, validating)
        try:
            yield start
        except KeyboardInterrupt:
            say("interrupted; repeat the command to continue from where it stopped")
            raise


def _runs(setup: Setup, job: Job) -> list[Run]:
    """The job's one run, or those of its folds unless they have been pooled."""
    runner = setup.runner
    if isinstance(runner, CrossValidation):
        return runner.runs(*job) if runner.needs_folds(*job) else []
    return [Run(runner, *job)]


def _run(setup: Setup, runs: Sequence[Run], validating: bool) -> dict[Path, Outcome]:
    distinct, workers = {run.folder.path: run for run in runs}, {}
    results: dict[Path, Outcome] = {}
    for number, (path, run) in enumerate(distinct.items(), 1):
        runner, experiment, seed = run
        title = f"[{number}/{len(distinct)}] {runner.title(experiment, seed)}"
        if record := runner.finished(experiment, seed, validating):
            say(f"{title}: already finished, skipping")
            results[path] = record
        elif runner.needs_only_scoring(experiment, seed, validating):
            say(f"{title}: already finished, but not with these scores; scoring its predictions")
            results[path] = _attempt(*run, validating)
        elif setup.is_side_by_side and can_hand_over(setup, experiment):
            workers[path] = make_worker(setup, run, title, validating)
        else:
            say(f"{title}: {path}")
            results[path] = _attempt(*run, validating)
            gc.collect()  # a model in a reference cycle would keep its memory through the next run
    if workers and (parameters := setup.options.slurm):
        slurm.run_on_slurm(list(workers.values()), parameters, setup.options.out / "logs")
    elif workers:
        local.run_locally(list(workers.values()), setup.devices)
    for path, worker in workers.items():
        runner, experiment, seed = distinct[path]
        if runner.needs_only_scoring(experiment, seed, validating):
            results[path] = _attempt(runner, experiment, seed, validating)
        else:
            results[path] = RunError(f"{worker.title} failed; its log is {worker.log}")
    return results


def _cross_validate(
    setup: Setup, folds: CrossValidation, jobs: Sequence[Job]
) -> dict[Path, Outcome]:
    """Side by side, all folds of all jobs are shared out. Otherwise each job is pooled in turn."""
    results: dict[Path, Outcome] = {}
    distinct = list({folds.folder(*job).path: job for job in jobs}.values())
    for batch in [distinct] if setup.is_side_by_side else [[job] for job in distinct]:
        runs = [_runs(setup, job) for job in batch]
        outcomes = _run(setup, [run for own in runs for run in own], validating=False)
        for job, own in zip(batch, runs, strict=True):
            path, title = folds.folder(*job).path, folds.title(*job)
            ended = [outcomes[run.folder.path] for run in own]
            if failure := next((each for each in ended if isinstance(each, RunError)), None):
                results[path] = failure
            elif record := folds.finished(*job):
                say(f"{title}: already finished, skipping")
                results[path] = record
            else:
                say(f"{title}: {path}")
                results[path] = _attempt(folds, *job, validating=False)
    return results


def _check(setup: Setup, jobs: Sequence[Job], validating: bool) -> None:
    """Stop now for what would stop a later run, such as weights that cannot be had."""
    setup.runner.out.mkdir(parents=True, exist_ok=True)
    waiting = {
        setup.runner.key(job[0]): job[0]
        for job in jobs
        for runner, _, _ in _runs(setup, job)
        if not (runner.finished(*job, validating) or runner.needs_only_scoring(*job, validating))
    }
    for experiment in waiting.values():
        if setup.options.slurm and not can_hand_over(setup, experiment):
            raise InputError(
                "a Slurm job cannot import a class in memory; give it as FILE.py:CLASS"
            )
        try:
            experiment.entry.cls(experiment.config, setup.runner.runtime).check()
        except InputError as error:
            raise InputError(f"{experiment.entry.name}: {error}") from error
        except Exception as error:  # a plug-in's bug, which is no reason to stop the others
            warn(f"{experiment.label} failed its check: {one_line(error)}")


def _attempt(
    runner: Runner | CrossValidation, experiment: Experiment, seed: int, validating: bool
) -> Outcome:
    try:
        if validating and isinstance(runner, Runner):
            return runner.validate(experiment, seed)
        return runner.run(experiment, seed)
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
        failure = RunError(f"{runner.title(experiment, seed)} failed: {reason}")
        if torchrun.launched():  # the other ranks may be anywhere in the run that failed
            raise failure from error
        fail(str(failure))
        traceback.clear_frames(error.__traceback__)  # they hold the model, and so its GPU memory
        failure.__cause__ = error
        return failure
