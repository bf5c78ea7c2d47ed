"""Bootstrap intervals and paired tests, over whole studies."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from metrics.core.statistic import Floats, Statistic

SEED = 0
"""Fixed, so that all systems scored on one split see the same resamples and can be paired."""
_BLOCK = 4_000_000  # weights held at once


def _by_study(rows: Floats, studies: NDArray[np.int64]) -> Floats:
    order = np.argsort(studies, kind="stable")
    starts = np.flatnonzero(np.diff(studies[order], prepend=-1))
    return rows[order] if len(starts) == len(rows) else np.add.reduceat(rows[order], starts)


def _weighted_sums(
    tables: Sequence[Floats], draw: Callable[[int], NDArray[np.integer]], count: int
) -> list[Floats]:
    """For each table, `count` sums of its rows, under weights drawn one resample at a time."""
    size = len(tables[0])
    step = max(1, _BLOCK // size)
    sums: list[list[Floats]] = [[] for _ in tables]
    for start in range(0, count, step):
        weights = np.array([draw(size) for _ in range(min(step, count - start))], dtype=np.float64)
        for parts, table in zip(sums, tables, strict=True):
            parts.append(weights @ table)
    return [np.concatenate(parts) for parts in sums]


def bootstrap(
    statistics: Sequence[Statistic], studies: NDArray[np.int64], resamples: int
) -> dict[str, Floats]:
    """Every metric's value on each resample. `studies` numbers each row's study from 0."""
    if not resamples or not statistics:
        return {}
    tables = [_by_study(statistic.rows, studies) for statistic in statistics]
    return _finished(statistics, _weighted_sums(tables, _with_replacement(), resamples))


def bootstrap_subsets(
    statistics: Sequence[Statistic],
    studies: NDArray[np.int64],
    masks: Sequence[NDArray[np.bool_]],
    resamples: int,
) -> Iterator[dict[str, Floats]]:
    """For each mask, every metric on its rows of each of `bootstrap`'s resamples, so that subsets
    are paired with each other. A resample that has none of its rows gives NaN."""
    if not resamples or not statistics:
        yield from ({} for _ in masks)
        return
    rows = np.column_stack([np.ones(len(studies)), *(each.rows for each in statistics)])
    starts = np.cumsum([1, *(each.rows.shape[1] for each in statistics)])[:-1]
    step = max(1, _BLOCK // (max(len(rows), resamples) * rows.shape[1]))
    for first in range(0, len(masks), step):
        some = masks[first : first + step]
        tables = [_by_study(np.where(mask[:, None], rows, 0), studies) for mask in some]
        for sums in _weighted_sums(tables, _with_replacement(), resamples):
            count, *totals = np.split(sums, starts, axis=1)
            with np.errstate(all="ignore"):
                found = _finished(statistics, totals)
            yield {name: np.where(count[:, 0] > 0, each, np.nan) for name, each in found.items()}


def _with_replacement() -> Callable[[int], NDArray[np.integer]]:
    random = np.random.default_rng(SEED)
    return lambda size: np.bincount(random.integers(size, size=size), minlength=size)


def _finished(statistics: Sequence[Statistic], sums: Sequence[Floats]) -> dict[str, Floats]:
    return {
        name: values
        for statistic, total in zip(statistics, sums, strict=True)
        for name, values in statistic.finish(total).items()
    }


def interval(replicates: Floats | None) -> tuple[float, float] | tuple[None, None]:
    """The 95% percentile interval of the resamples on which the metric is defined."""
    if replicates is None or not np.isfinite(replicates).any():
        return None, None
    low, high = np.percentile(replicates[np.isfinite(replicates)], [2.5, 97.5])
    return float(low), float(high)


def permutation_p(
    first: Statistic, second: Statistic, studies: NDArray[np.int64], resamples: int
) -> dict[str, float]:
    """Two-sided p-values, from swapping the two systems' reports on randomly chosen studies."""
    random = np.random.default_rng(SEED)
    gap = _by_study(second.rows - first.rows, studies)
    (moved,) = _weighted_sums([gap], lambda size: random.integers(2, size=size), resamples)
    one = first.finish(first.rows.sum(0) + moved)
    other = first.finish(second.rows.sum(0) - moved)
    a, b = first.values(), second.values()
    # Ties count against significance, so identical systems get p = 1.
    return {
        name: float(1 + np.sum(abs(other[name] - one[name]) >= abs(b[name] - a[name]) - 1e-12))
        / (1 + resamples)
        for name in a
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which bounds the chance of any false positive in a family."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)].tolist()


def wrong_studies(studies: NDArray[np.int64], shuffle: int) -> NDArray[np.int64]:
    """A permutation of the rows that gives each one a row of another study.

    That is impossible only if one study has more than half of the rows.
    """
    rank = np.random.default_rng([SEED, shuffle]).permutation(studies.max() + 1)
    order = np.argsort(rank[studies], kind="stable")
    source = np.empty_like(order)
    source[order] = np.roll(order, np.bincount(studies).max())
    return source
