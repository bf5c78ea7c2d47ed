"""Scores on parts of the references. A part sums some of the whole's rows, under the whole's
resamples, so CIDEr's document frequencies and the cleaning stay those of the whole."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metrics.core import resampling
from metrics.core.estimate import FEWEST_STUDIES, Estimate
from metrics.core.scores import Score, Slice
from metrics.core.statistic import Statistic

Mask = NDArray[np.bool_]
Part = dict[str, Estimate]
"""A system's scores on some of the rows."""
REST = "the rest"
_MOST_PAIRED = 6
_UNDEFINED = "undefined on this slice"


@dataclass(frozen=True)
class Grouping:
    """One way to divide the references: each slice's name, and which rows it has."""

    by: str
    masks: Mapping[str, Mask]
    overlapping: bool = False
    """Whether a row may be in several slices, or in none, as with findings."""


def _scores(part: Part, names: Sequence[str]) -> dict[str, Score]:
    return {
        name: part[name].score()
        if math.isfinite(part[name].value)
        else Score(None, reason=_UNDEFINED)
        for name in names
        if name in part
    }


def score_parts(
    statistics: Sequence[Statistic],
    studies: NDArray[np.int64],
    masks: Sequence[Mask],
    resamples: int,
) -> Iterator[Part]:
    """One for each mask, none of which is empty."""
    every = resampling.bootstrap_subsets(statistics, studies, masks, resamples)
    for mask, replicates in zip(masks, every, strict=True):
        values = {k: v for each in statistics for k, v in each.take(mask).values().items()}
        units = len(np.unique(studies[mask]))
        kept = replicates if units >= FEWEST_STUDIES else {}
        yield {name: Estimate(value, kept.get(name), units) for name, value in values.items()}


def score_slices(
    statistics: Sequence[Statistic],
    studies: NDArray[np.int64],
    groupings: Sequence[Grouping],
    names: Sequence[str],
    resamples: int,
) -> list[Slice]:
    """The scores called `names` on each slice that has a row, with the gaps between slices."""
    masks: dict[tuple[str, str, bool], Mask] = {}
    for grouping in groupings:
        own = {name: mask for name, mask in grouping.masks.items() if mask.any()}
        for name, mask in own.items():
            masks[grouping.by, name, True] = mask
            if (grouping.overlapping or len(own) > _MOST_PAIRED) and not mask.all():
                masks[grouping.by, name, False] = ~mask
    scored = score_parts(statistics, studies, list(masks.values()), resamples)
    parts, slices = dict(zip(masks, scored, strict=True)), []
    for grouping in groupings:
        by = grouping.by
        order = [name for name in grouping.masks if (by, name, True) in parts]
        for place, name in enumerate(order):
            if (by, name, False) in parts:
                others = {REST: parts[by, name, False]}
            elif grouping.overlapping:
                others = {}
            else:
                others = {later: parts[by, later, True] for later in order[place + 1 :]}
            part, samples = parts[by, name, True], int(masks[by, name, True].sum())
            gaps = {
                key: _scores({k: part[k].minus(other[k]) for k in names if k in part}, names)
                for key, other in others.items()
            }
            slices.append(Slice(by, name, samples, _scores(part, names), gaps))
    return slices
