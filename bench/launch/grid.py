"""Runs side by side: each is this command for one method and seed, on a local device or Slurm."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.progress import say
from metrics.base.errors import InputError, one_line

_STOPPED = (130, -signal.SIGTERM)
_KILL_WAIT, _POLL_SECONDS = 300, 10


@dataclass(frozen=True)
class Command:
    title: str
    arguments: list[str]
    log: Path
    result: Path

    def start(self, *more: str, **environment: str) -> "subprocess.Popen[bytes]":
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches it once, from us, and it can save.
            return subprocess.Popen(
                [
                    sys.executable,
                    *["-P"] * sys.flags.safe_path,
                    "-m",
                    "bench",
                    *self.arguments,
                    *more,
                ],
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )

    def report(self) -> None:
        if self.result.exists():
            say(f"{self.title}: finished")
            return
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        causes = [line for line in lines[-2:] if line.startswith("error: ")]
        say(f"{causes[0] if causes else f'error: {self.title} was stopped'} (log in {self.log})")


def run_locally(commands: Sequence[Command], devices: Sequence[str]) -> None:
    """One command at a time on each device; the cores are divided between them."""
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // len(devices))))
    waiting = list(commands)
    running: dict[int, tuple[Command, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot, device in enumerate(devices):
                if slot in running and running[slot][1].poll() is not None:
                    running.pop(slot)[0].report()
                if slot not in running and waiting:
                    command = waiting.pop(0)
                    say(f"{command.title}: on {device}, log in {command.log}")
                    process = command.start("--device", device, OMP_NUM_THREADS=threads)
                    running[slot] = command, process
            time.sleep(0.1)
    finally:
        _stop([process for _, process in running.values()])


def _stop(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        process.wait()


@dataclass(frozen=True)
class SlurmJob:
    command: Command

    def __call__(self) -> int:
        # Slurm sends submitit's warning to every process. The run inherits ignoring it, and lives
        # to be stopped, and to save, below.
        handler = signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        process = self.command.start()
        signal.signal(signal.SIGUSR2, handler)
        try:
            status = process.wait()
        finally:  # submitit exits from a signal handler once it has requeued the job
            _stop([process])
        if status in _STOPPED:
            time.sleep(_KILL_WAIT)  # being pre-empted; to return would mark the job as done
        return status

    def checkpoint(self) -> Any:
        """Asked for on pre-emption and near the time limit. The same command resumes the run."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def run_on_slurm(commands: Sequence[Command], parameters: Mapping[str, str], folder: Path) -> None:
    """Submit one job array and wait for it."""
    try:
        import submitit
    except ImportError as error:
        raise InputError("--slurm needs the slurm extra: pip install submitit") from error
    values = {key: int(value) if value.isdecimal() else value for key, value in parameters.items()}
    try:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=100)
        executor.update_parameters(**{"job_name": "bench", "time": 24 * 60} | values)
        with executor.batch():
            jobs = [executor.submit(SlurmJob(command)) for command in commands]
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot submit to Slurm: {one_line(error)}") from error
    say(f"submitted Slurm job {jobs[0].job_id.partition('_')[0]}; logs in {folder}")
    waiting = dict(zip(jobs, commands, strict=True))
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
