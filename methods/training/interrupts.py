"""Ctrl-C and SIGTERM, held back until training is at a point where it can be saved."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_ECHO_SECONDS = 1.0  # Slurm and torchrun deliver one request as several signals


@contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first signal sets the event, and is raised on leaving; a later one is raised at once."""
    asked, first = threading.Event(), math.inf
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield asked
        return

    def note(number: int, frame: object) -> None:
        nonlocal first
        first = min(first, time.monotonic())
        if time.monotonic() - first > _ECHO_SECONDS:
            raise KeyboardInterrupt
        asked.set()

    # Another handler is someone's choice: a background job ignores Ctrl-C.
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is signal.default_int_handler
    ]
    try:
        for number in numbers:
            signal.signal(number, note)
        yield asked
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if asked.is_set():
        raise KeyboardInterrupt
