"""The packages' log messages on standard error, so that standard output holds only results."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_PACKAGES = ("bench", "leaderboards", "methods", "metrics")
_PREFIXES = {logging.WARNING: "warning: ", logging.ERROR: "error: "}


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = _PREFIXES.get(record.levelno, "")
        message = prefix + record.getMessage().removeprefix(prefix)
        line = "".join(character if character.isprintable() else " " for character in message)
        # A terminal may be showing a progress bar, which this line replaces.
        print(("\r\x1b[K" if sys.stderr.isatty() else "") + line, file=sys.stderr, flush=True)


@contextmanager
def shown() -> Iterator[None]:
    handler, loggers = _Handler(), [logging.getLogger(name) for name in _PACKAGES]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False  # or a plug-in that sets up logging would show each line twice
    try:
        yield
    finally:
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
