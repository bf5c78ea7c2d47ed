"""A process of our own: messages go to standard error, and a request to stop acts as Ctrl-C."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_PACKAGES = ("bench", "leaderboards", "methods", "metrics")
_PREFIXES = {logging.WARNING: "warning: ", logging.ERROR: "error: "}


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = _PREFIXES.get(record.levelno, "")
        message = prefix + record.getMessage()
        line = "".join(character if character.isprintable() else " " for character in message)
        # A terminal may be showing a progress bar, which this line replaces.
        print(("\r\x1b[K" if sys.stderr.isatty() else "") + line, file=sys.stderr, flush=True)


@contextmanager
def attached() -> Iterator[None]:
    handler, loggers = _Handler(), [logging.getLogger(name) for name in _PACKAGES]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False  # or a plug-in that sets up logging would show each line twice
    previous = {signal.SIGTERM: signal.signal(signal.SIGTERM, signal.default_int_handler)}
    if stop := getattr(signal, "SIGBREAK", None):  # how a worker is asked to stop on Windows
        previous[stop] = signal.signal(stop, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        for number, action in previous.items():
            signal.signal(number, action)
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
