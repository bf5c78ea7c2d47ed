"""What the trainer needs from a source of batches."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from methods.training.config import TrainingConfig


@dataclass(frozen=True)
class Rows:
    """Positions in the training split. Most sources need only `own`."""

    own: NDArray[np.int64]
    """What this rank is to load."""
    batch: NDArray[np.int64]
    """The whole batch, which the ranks share."""
    step: NDArray[np.int64]
    """All the batches that are accumulated into this optimiser step."""


class Batches(Protocol):
    def __len__(self) -> int:
        """The number of training studies."""

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        """The rows of each optimiser step of an epoch, as `shuffled_steps` gives them."""

    def load(self, rows: Rows) -> Any:
        """What the module is called with, on its device. torch has been seeded for the step."""


def shuffled_steps(
    lengths: NDArray[np.integer], config: TrainingConfig, seed: int, epoch: int
) -> list[NDArray[np.int64]]:
    """Every row once, in steps of `config.step_size`. With `config.bucket`, a step's rows are of
    similar `lengths`."""
    random, size = np.random.default_rng([seed, epoch]), config.step_size
    order, span = random.permutation(len(lengths)), size * config.bucket
    if config.bucket > 1:
        order = order[np.lexsort((lengths[order], np.arange(len(order)) // span))]
    starts = random.permutation(np.arange(0, len(order), size))
    return [random.permutation(order[start : start + size]) for start in starts]
