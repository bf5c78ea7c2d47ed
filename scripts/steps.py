"""A list of commands that is worked through once, in as many slices of time as it takes."""

import hashlib
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

DONE, FAILED, UNFINISHED = 0, 1, 3
ROOT = Path(__file__).resolve().parent.parent

_SECONDS_TO_SAVE = 60.0


@dataclass(frozen=True)
class Step:
    name: str
    arguments: Sequence[str]
    """Python's, run in the clone."""
    resumes: bool = False
    """Whether it keeps its progress when it is stopped."""
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        digest = hashlib.sha256(repr((list(self.arguments), self.environment)).encode())
        return f"{self.name}-{digest.hexdigest()[:8]}"

    def marker(self, folder: Path) -> Path:
        """Exists once the step has succeeded with these very arguments."""
        return folder / f"{self.key}.done"


def run_steps(steps: Sequence[Step], folder: Path, seconds: float = math.inf) -> int:
    """Run the steps that are not done yet, with their logs in `folder`, and return the exit status.

    The step in progress is stopped early enough that it can save within `seconds`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    grace = min(_SECONDS_TO_SAVE, seconds / 4)
    stop_at = time.monotonic() + seconds - grace
    waiting = [step for step in steps if not step.marker(folder).exists()]
    print(f"{len(steps) - len(waiting)} of {len(steps)} steps are done", flush=True)
    for step in waiting:
        if time.monotonic() >= stop_at:
            return UNFINISHED
        log = folder / f"{step.name}.log"
        print(f"{step.name}: python {shlex.join(step.arguments)}\n  log: {log}", flush=True)
        status = _run(step, log, stop_at, grace)
        if status == FAILED:
            print(*log.read_text(errors="replace").splitlines()[-20:], sep="\n")
            print(f"error: {step.name} failed; mend it and repeat the command")
        is_stuck = step is waiting[0] and not step.resumes and time.monotonic() >= stop_at
        if status == UNFINISHED and is_stuck:
            print(f"error: {step.name} cannot resume, and needs a longer slice than this")
            return FAILED
        if status != DONE:
            return status
        step.marker(folder).touch()
    return DONE


def _run(step: Step, log: Path, stop_at: float, grace: float) -> int:
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, *step.arguments],
            cwd=ROOT,
            env=os.environ | step.environment,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that Ctrl-C reaches it once, from here
        )
    try:
        status = process.wait(None if stop_at == math.inf else stop_at - time.monotonic())
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        process.terminate()
        try:
            process.wait(grace)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()
        return UNFINISHED
    return DONE if status == 0 else FAILED
