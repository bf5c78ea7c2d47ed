"""Progress of long work, through `logging`."""

import logging
import sys
import time
from typing import Any

_log = logging.getLogger("bench")  # one logger silences all progress, whichever package shows it
_QUIET_SECONDS = 20.0
_LINE = "  {desc}: {n_fmt}/{total_fmt} ({percentage:.0f}%), {remaining} left"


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
            _log.info(
                "%s",
                tqdm.format_meter(
                    done, total, spent, prefix=task, bar_format=_LINE, initial=self.first
                ),
            )
        if done >= total:
            self._close()

    def _close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None
