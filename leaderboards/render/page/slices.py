"""The records' slices, pooled over each row's seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from leaderboards.record import Record
from leaderboards.rows import Board, Row
from metrics.core.scores import Score

Estimate = tuple[float | None, float | None, float | None]
"""A value, and the ends of its interval."""


@dataclass(frozen=True)
class Part:
    """One slice, or with `minus`, the gap from it to another."""

    by: str
    name: str
    samples: int
    minus: str | None = None


def divisions(board: Board) -> dict[str, list[Part]]:
    """For each way to divide the studies, its slices and then their gaps."""
    found: dict[str, dict[Part, None]] = defaultdict(dict)
    for each in (each for row in board.rows for each in row.first.slices):
        for minus in (None, *each.gaps):
            found[each.by][Part(each.by, each.name, each.samples, minus)] = None
    return {by: sorted(own, key=lambda part: part.minus is not None) for by, own in found.items()}


def estimate(row: Row, part: Part, metric: str) -> Estimate:
    """The mean over seeds. Slices hold no resamples to pool, so the interval is the cautious one
    that spans the intervals of all of the seeds."""
    scores = [_score(record, part, metric) for record in row.records]
    values = _all([score.value for score in scores])
    lows, highs = _all([score.low for score in scores]), _all([score.high for score in scores])
    if not values:
        return None, None, None
    return (fmean(values), min(lows), max(highs)) if lows and highs else (fmean(values), None, None)


def _score(record: Record, part: Part, metric: str) -> Score:
    for each in record.slices:
        if (each.by, each.name, each.samples) == (part.by, part.name, part.samples):
            scores = each.metrics if part.minus is None else each.gaps.get(part.minus, {})
            return scores.get(metric, Score(None))
    return Score(None)


def _all(values: Sequence[float | None]) -> list[float]:
    """Empty if any is missing."""
    known = [value for value in values if value is not None]
    return known if len(known) == len(values) else []
