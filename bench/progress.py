"""Messages and progress, through `logging`. The command line shows them on standard error."""

import logging
import sys
import time
from typing import Any

_log = logging.getLogger("bench")
_QUIET_SECONDS = 20.0
_LINE = "  {desc}: {n_fmt}/{total_fmt} ({percentage:.0f}%), {remaining} left"


def say(message: str) -> None:
    """A note; or a warning, if it starts with that word, as those of methods and readers may."""
    if message.startswith("warning: "):
        warn(message.removeprefix("warning: "))
    else:
        _log.info("%s", message)


def warn(message: str) -> None:
    _log.warning("%s", message)


def fail(message: str) -> None:
    """Report an error that does not stop the rest of the work."""
    _log.error("%s", message)


class Progress:
    """Progress with time left: a bar in a terminal, and otherwise a line now and then."""

    def __init__(self) -> None:
        self.task, self.done = "", 0
        self.first, self.start, self.shown = 0, 0.0, 0.0
        self.bar: Any = None

    def __call__(self, task: str, done: int, total: int) -> None:
        if not _log.isEnabledFor(logging.INFO):
            return
        from tqdm import tqdm

        now = time.monotonic()
        if task != self.task or done < self.done:
            self._close()
            self.task, self.first, self.start = task, done, now
            self.shown = now - _QUIET_SECONDS + 3
            if sys.stderr.isatty():
                self.bar = tqdm(desc=f"  {task}", total=total, initial=done, leave=False)
        self.done = done
        if self.bar is not None:
            self.bar.update(done - self.bar.n)
        elif self.first < done and now - self.shown >= _QUIET_SECONDS:
            self.shown, spent = now, now - self.start
            say(
                tqdm.format_meter(
                    done, total, spent, prefix=task, bar_format=_LINE, initial=self.first
                )
            )
        if done >= total:
            self._close()

    def _close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None
