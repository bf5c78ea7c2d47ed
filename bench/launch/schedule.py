"""Many runs on one dataset: checked first, then run, whatever happens to the others."""

import gc
import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.launch import slurm, torchrun
from bench.launch.setup import Setup, announce
from bench.launch.worker import RunError, can_hand_over, failure, make_worker, run_side_by_side
from bench.report.results import Results, RunsFailed
from bench.runs import machine
from bench.runs.execute import execute, warm_caches
from bench.runs.job import Job
from leaderboards.record import Record
from metrics.base.errors import InputError, one_line
from metrics.base.hub import scoring_on

_log = logging.getLogger(__name__)

Outcome = Record | RunError
_WORTH_A_WORKER = 60
"""Seconds of training, below which a run is quicker without a process of its own."""


@contextmanager
def launched(setup: Setup, jobs: Sequence[Job]) -> Iterator[bool]:
    """Check the jobs; any of them may then be run in the block. It is given False on torchrun's
    other ranks than 0, which have by then followed whatever rank 0 started."""
    device = setup.workspace.data.runtime.device
    with torchrun.joined(device), scoring_on("cpu" if setup.has_workers else device):
        if torchrun.is_follower():
            torchrun.follow(step for job in jobs for step in job.folds or [job])
            yield False
            return
        announce(setup, jobs)
        _check(setup, _to_train(_steps(jobs)))
        try:
            yield True
        except KeyboardInterrupt:
            _log.info("interrupted; repeat the command to continue from where it stopped")
            raise


def run_jobs(setup: Setup, jobs: Sequence[Job]) -> list[Outcome]:
    """Each job's record, or its failure. Equal jobs run once."""
    steps = _steps(jobs)
    titles = {p: f"[{n}/{len(steps)}] {steps[p].title}" for n, p in enumerate(steps, 1)}
    logs = _hand_over(setup, _to_train(steps), titles)
    outcomes: dict[Path, Outcome] = {}
    for path, job in steps.items():
        folds = (outcomes.get(fold.folder.path) for fold in job.folds)
        if failed := next((each for each in folds if isinstance(each, RunError)), None):
            outcomes[path] = failed
        elif record := job.finished():
            if path not in logs:
                _log.info(f"{titles[path]}: already finished, skipping")
            outcomes[path] = record
        elif path in logs and job.needs_model():
            outcomes[path] = RunError(f"{titles[path]} failed; its log is {logs[path]}")
        else:
            rescored = "already finished, but not with these scores; scoring its predictions"
            _log.info(f"{titles[path]}: {path if job.needs_model() else rescored}")
            try:
                outcomes[path] = execute(job)
            except (Exception, SystemExit) as error:
                outcomes[path] = failed = failure(job, error)
                _log.error(str(failed))
                if torchrun.launched():  # the other ranks may be anywhere in the run that failed
                    raise RunsFailed([failed], Results([])) from error
            gc.collect()  # a model in a reference cycle would keep its memory through the next run
    return [outcomes[job.folder.path] for job in jobs]


def _steps(jobs: Sequence[Job]) -> dict[Path, Job]:
    return {step.folder.path: step for job in jobs for step in job.steps()}


def _to_train(steps: dict[Path, Job]) -> list[Job]:
    return [job for job in steps.values() if not job.folds and job.needs_model()]


def _check(setup: Setup, jobs: Sequence[Job]) -> None:
    """Stop now for what would stop a later run, such as weights that cannot be had."""
    setup.workspace.out.mkdir(parents=True, exist_ok=True)
    for job in {job.experiment.label: job for job in jobs}.values():
        experiment = job.experiment
        if setup.slurm and not can_hand_over(setup, job):
            raise InputError(
                "a Slurm job cannot import a class in memory; give it as FILE.py:CLASS"
            )
        try:
            job.method().check()
        except InputError as error:
            raise InputError(f"{experiment.entry.name}: {error}") from error
        except Exception as error:  # a plug-in's bug, which is no reason to stop the others
            _log.warning(f"{experiment.label} failed its check: {one_line(error)}")


def _hand_over(setup: Setup, jobs: Sequence[Job], titles: dict[Path, str]) -> dict[Path, Path]:
    """Have workers do the jobs that they should, and return the log of each by its run folder."""
    devices, cores = setup.devices, machine.usable_cores()
    handed = [job for job in jobs if can_hand_over(setup, job)]
    if not setup.has_workers:
        # Runs that differ only in their decoding train once, and the later ones take that model.
        firsts: dict[tuple[str, int], Job] = {}
        for job in jobs:
            firsts.setdefault((job.training_key, job.seed), job)
        jobs = list(firsts.values())
        handed = [j for j in jobs if can_hand_over(setup, j) and _seconds(j) > _WORTH_A_WORKER]
        # Each needs its own memory, which a machine has in proportion to its cores.
        count = min(len(handed), cores, max(2, cores // 4))
        is_default = setup.device is None and devices == ["cpu"] and not torchrun.launched()
        devices, handed = (["cpu"] * count, handed) if is_default and count > 1 else (devices, [])
    if not setup.slurm and set(devices) == {"cpu"}:
        _estimate(jobs, len(devices))
    if not setup.has_workers:
        # Here, with all of the cores, or one worker would fill them while the others waited.
        for job in {job.training_key: job for job in handed}.values():
            with suppress(Exception):  # the worker meets it too, and fails alone
                warm_caches(job, job.method())
    workers = {job.folder.path: make_worker(setup, job, titles[job.folder.path]) for job in handed}
    if workers and setup.slurm:
        slurm.run_on_slurm(list(workers.values()), setup.slurm, setup.workspace.out / "logs")
    elif workers:
        run_side_by_side(list(workers.values()), devices, cores)
    return {path: worker.log for path, worker in workers.items()}


def _seconds(job: Job) -> float:
    """What one core needs to train it, or 0 if that is not known."""
    experiment = job.experiment
    each = experiment.entry.cls.cpu_seconds(experiment.config, experiment.preset)
    if not each or job.lean:
        return 0.0
    return each * job.data.given(experiment.inputs)["train"].views.size


def _estimate(jobs: Sequence[Job], at_once: int) -> None:
    ends = [0.0] * at_once
    for job in jobs:
        heapq.heapreplace(ends, ends[0] + _seconds(job))
    if (minutes := round(max(ends) / 60)) > 1:
        length = f"{minutes} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
        together = f", {at_once} runs at a time" if at_once > 1 else ""
        quicker = (
            "; --preset lite is a quick look" if jobs[0].experiment.preset == "compact" else ""
        )
        _log.info(f"training takes about {length} from its start{together}{quicker}")
