"""Messages and progress, on standard error so that standard output holds only results."""

import sys
import time
from datetime import timedelta

_QUIET_SECONDS = 20.0


def say(message: str) -> None:
    # A terminal may be showing a progress line, which this one replaces.
    line = "".join(character if character.isprintable() else " " for character in message)
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + line, file=sys.stderr, flush=True)


class Progress:
    """Progress with time left: one line kept up to date in a terminal, a few lines in a log."""

    def __init__(self) -> None:
        self.task, self.done = "", 0
        self.first, self.start, self.shown = 0, 0.0, 0.0

    def __call__(self, task: str, done: int, total: int) -> None:
        now, live = time.monotonic(), sys.stderr.isatty()
        if task != self.task or done < self.done:
            self.task, self.first, self.start = task, done, now
            self.shown = now if live else now - _QUIET_SECONDS + 3
        self.done = done
        if done == self.first or now - self.shown < (0.2 if live else _QUIET_SECONDS):
            return
        self.shown = now
        left = timedelta(seconds=round((now - self.start) * (total - done) / (done - self.first)))
        line = f"  {task}: {done}/{total} ({done / total:.0%}), {left} left"
        print(f"\r\x1b[K{line}" if live else line, end="" if live else "\n", file=sys.stderr)
        sys.stderr.flush()
