"""What every loader of pretrained models shares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

NO_CODE = {"trust_remote_code": False}
"""A run folder names its encoder, so a model that brings code is refused, not asked about."""


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """transformers, without its table of unused classifier weights and its progress bars."""
    import transformers

    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def batches_by_length(lengths: Sequence[int], on: str) -> Iterator[list[int]]:
    """Row numbers, in batches of like length, so that little of the work goes to padding."""
    tokens = 1024 if on == "cpu" else 8192
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    while order:
        size = max(1, tokens // max(1, lengths[order[0]]))
        yield order[:size]
        order = order[size:]
