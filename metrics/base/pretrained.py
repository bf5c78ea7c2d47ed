"""What every loader of pretrained models shares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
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


def whole_model(auto_class: Any, source: str | Path, unused: str = "", **options: Any) -> Any:
    """A pretrained model. Weights that its checkpoint lacks would be random, so they are an error,
    unless their names contain `unused`."""
    model, report = auto_class.from_pretrained(
        source,
        output_loading_info=True,
        use_kernels=False,  # on a GPU they are code, fetched from the hub in mid-run
        **NO_CODE,
        **options,
    )
    if missing := sorted(key for key in report["missing_keys"] if not (unused and unused in key)):
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, e.g. {missing[0]}")
    return model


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
