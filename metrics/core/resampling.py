"""The bootstrap and the shuffle. Rows that share a number in `studies` stay together."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from metrics.core.metric import Floats, Statistic

SEED = 0
"""Fixed, so that all systems scored on one split see the same resamples and can be paired."""
_BLOCK = 4_000_000  # weights held at once
_KEPT = 32_000_000  # and as bytes, between calls


def _by_study(rows: Floats, studies: NDArray[np.int64]) -> Floats:
    order = np.argsort(studies, kind="stable")
    starts = np.flatnonzero(np.diff(studies[order], prepend=-1))
    return rows[order] if len(starts) == len(rows) else np.add.reduceat(rows[order], starts)


def _draws(size: int, count: int) -> Iterator[NDArray[np.uint8]]:
    """How often each resample draws each row, a block of resamples at a time."""
    random, step = np.random.default_rng(SEED), max(1, _BLOCK // size)
    for start in range(0, count, step):
        draws = (random.integers(size, size=size) for _ in range(min(step, count - start)))
        yield np.array([np.bincount(draw, minlength=size).astype(np.uint8) for draw in draws])


@lru_cache(maxsize=1)
def _kept_draws(size: int, count: int) -> list[NDArray[np.uint8]]:
    """Constants, slices and other systems ask for the same ones again."""
    return list(_draws(size, count))


def _resampled_sums(tables: Sequence[Floats], count: int) -> list[Floats]:
    """For each table, the sums of `count` draws of its rows with replacement."""
    size = len(tables[0])
    sums: list[list[Floats]] = [[] for _ in tables]
    for block in _kept_draws(size, count) if size * count <= _KEPT else _draws(size, count):
        weights = block.astype(np.float64)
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
    return _finished(statistics, _resampled_sums(tables, resamples))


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
        for sums in _resampled_sums(tables, resamples):
            count, *totals = np.split(sums, starts, axis=1)
            with np.errstate(all="ignore"):
                found = _finished(statistics, totals)
            yield {name: np.where(count[:, 0] > 0, each, np.nan) for name, each in found.items()}


def _finished(statistics: Sequence[Statistic], sums: Sequence[Floats]) -> dict[str, Floats]:
    return {
        name: values
        for statistic, total in zip(statistics, sums, strict=True)
        for name, values in statistic.finish(total).items()
    }


def wrong_studies(studies: NDArray[np.int64], shuffle: int) -> NDArray[np.int64]:
    """A permutation of the rows that gives each one a row of another study.

    That is impossible only if one study has more than half of the rows.
    """
    rank = np.random.default_rng([SEED, shuffle]).permutation(studies.max() + 1)
    order = np.argsort(rank[studies], kind="stable")
    source = np.empty_like(order)
    source[order] = np.roll(order, np.bincount(studies).max())
    return source
