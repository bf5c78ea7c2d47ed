"""Paired differences between two systems, on slices, and their correction for being many."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from metrics.core import resampling
from metrics.core.scores import Difference, SliceDifference
from metrics.core.slices import Grouping, score_parts
from metrics.core.statistic import Statistic

D = TypeVar("D", bound=Difference)


def slice_differences(
    system: str,
    pairs: Sequence[tuple[Statistic, Statistic]],
    studies: NDArray[np.int64],
    groupings: Sequence[Grouping],
    names: Sequence[str],
    resamples: int,
) -> Iterator[SliceDifference]:
    """`pairs` has the baseline's and the system's statistic of each metric."""
    masks = {(g.by, name): m for g in groupings for name, m in g.masks.items() if m.any()}
    sides = (
        score_parts([pair[side] for pair in pairs], studies, list(masks.values()), resamples)
        for side in (0, 1)
    )
    for ((by, name), mask), before, after in zip(masks.items(), *sides, strict=True):
        p: dict[str, float] = {}
        for first, second in pairs:
            p |= resampling.permutation_p(
                first.take(mask), second.take(mask), studies[mask], resamples
            )
        for metric, gap in after.minus(before).scores(names).items():
            if gap.value is not None:
                values = (before.values[metric], after.values[metric], gap.value)
                tested = (gap.low, gap.high, p[metric], 1.0)
                yield SliceDifference(system, metric, *values, *tested, by, name, int(mask.sum()))


def with_holm(differences: Sequence[D], apart: str | None = None) -> list[D]:
    """The differences, corrected as one family; those of the metric `apart` are a second."""
    p = np.array([row.p for row in differences])
    is_apart = np.array([row.metric == apart for row in differences], np.bool_)
    for family in (is_apart, ~is_apart):
        p[family] = resampling.holm(p[family].tolist())
    return [replace(row, p_holm=each) for row, each in zip(differences, p.tolist(), strict=True)]
