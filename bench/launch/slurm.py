"""Runs as one Slurm job array, through submitit."""

import logging
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.launch.worker import Worker, stop
from metrics.base.errors import InputError, one_line

_log = logging.getLogger(__name__)

_STOPPED = (130, -signal.SIGTERM)
_KILL_WAIT, _POLL_SECONDS = 300, 10


@dataclass(frozen=True)
class SlurmJob:
    worker: Worker

    def __call__(self) -> int:
        # Slurm sends submitit's warning to every process. The run inherits ignoring it, and lives
        # to be stopped, and to save, below.
        handler = signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        process = self.worker.start()
        signal.signal(signal.SIGUSR2, handler)
        try:
            status = process.wait()
        finally:  # submitit exits from a signal handler once it has requeued the job
            stop([process])
        if status in _STOPPED:
            time.sleep(_KILL_WAIT)  # being pre-empted; to return would mark the job as done
        return status

    def checkpoint(self) -> Any:
        """Asked for on pre-emption and near the time limit. The same command resumes the run."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def run_on_slurm(workers: Sequence[Worker], parameters: Mapping[str, Any], folder: Path) -> None:
    """Submit one job array and wait for it."""
    try:
        import submitit
    except ImportError as error:
        raise InputError("--slurm needs the slurm extra: pip install submitit") from error
    try:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=100)
        executor.update_parameters(**{"job_name": "bench", "time": 24 * 60} | dict(parameters))
        with executor.batch():
            jobs = [executor.submit(SlurmJob(worker)) for worker in workers]
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot submit to Slurm: {one_line(error)}") from error
    _log.info(f"submitted Slurm job {jobs[0].job_id.partition('_')[0]}; logs in {folder}")
    waiting = dict(zip(jobs, workers, strict=True))
    try:
        while waiting:
            time.sleep(_POLL_SECONDS)
            # squeue, since submitit's own polling needs accounting, which not every cluster has.
            listing = ["squeue", "--me", "--array", "--noheader", "--format=%i"]
            queue = subprocess.run(listing, capture_output=True, text=True, check=False)
            for job in list(waiting):
                if not queue.returncode and job.job_id not in queue.stdout.split():
                    waiting.pop(job).report()
    finally:
        for job in waiting:
            job.cancel(check=False)
