"""The records' slices, pooled over each row's seeds."""

from collections import defaultdict
from dataclasses import dataclass

from leaderboards.record import Record
from leaderboards.rows import Board, Row
from leaderboards.tables.slices import over_seeds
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
    pooled = over_seeds([_score(record, part, metric) for record in row.records])
    return pooled["value"], pooled["low"], pooled["high"]


def _score(record: Record, part: Part, metric: str) -> Score:
    for each in record.slices:
        if (each.by, each.name, each.samples) == (part.by, part.name, part.samples):
            scores = each.metrics if part.minus is None else each.gaps.get(part.minus, {})
            return scores.get(metric, Score(None))
    return Score(None)
