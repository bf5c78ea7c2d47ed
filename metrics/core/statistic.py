"""A metric as per-sample numbers and a function of their sum, which makes resampling cheap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Statistic:
    rows: Floats
    """(samples, columns)."""
    finish: Callable[[Floats], dict[str, Floats]]
    """Summed rows (…, columns) → each metric's values (…); NaN where it is undefined."""

    def values(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.finish(self.rows.sum(0)).items()}

    def take(self, rows: ArrayLike) -> "Statistic":
        """The same metric on some of the samples, given by their numbers or by a mask."""
        return Statistic(self.rows[np.asarray(rows)], self.finish)


def mean_of(name: str, values: ArrayLike) -> Statistic:
    """The statistic of an output `name` that is the mean of one value for each pair."""
    values = np.asarray(values, dtype=np.float64)
    rows = np.stack([values, np.ones_like(values)], axis=1)
    return Statistic(rows, lambda total: {name: total[..., 0] / total[..., 1]})


def means_of(names: Sequence[str], values: Floats) -> Statistic:
    """The same for several outputs; `values` has a column for each."""
    return Statistic(
        np.column_stack([values, np.ones(len(values))]),
        lambda total: {name: total[..., i] / total[..., -1] for i, name in enumerate(names)},
    )


def ratio(numerator: Floats, denominator: Floats, empty: float = 0.0) -> Floats:
    """numerator ÷ denominator, and `empty` where the denominator is 0."""
    out = np.full(np.broadcast(numerator, denominator).shape, empty)
    return np.divide(numerator, denominator, out=out, where=denominator != 0)
