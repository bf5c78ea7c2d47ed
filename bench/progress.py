"""Messages and progress, through `logging`. The command line shows them on standard error."""

import logging

from metrics.base.progress import Progress as Progress

_log = logging.getLogger("bench")


def say(message: str) -> None:
    _log.info("%s", message)


def warn(message: str) -> None:
    _log.warning("%s", message)


def fail(message: str) -> None:
    """Report an error that does not stop the rest of the work."""
    _log.error("%s", message)
