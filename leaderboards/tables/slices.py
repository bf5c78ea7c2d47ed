"""Tables of slices: one system's, the differences between systems, and a leaderboard's."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import stdev
from typing import Any

from leaderboards.rows import Board, Row
from leaderboards.tables.summary import DIFFERENCE_COLUMNS, difference_notes, difference_row
from leaderboards.tables.table import (
    Cell,
    Table,
    advantage_notes,
    chart_name,
    interval_text,
    number_cell,
)
from metrics.core.estimate import FEWEST_STUDIES, pooled_score
from metrics.core.scores import Column, Score, Scores, SliceDifference

_SIDE_BY_SIDE = 4  # scores, so that a table fits a terminal
_INTERVALS = f"Intervals are 95%; a slice of fewer than {FEWEST_STUDIES} studies has none."
_CLINICAL = ("ce", "labels", "finding_errors", "f1chexbert")
_NOTES = {
    "normal": "Clinical scores have no gap, since a normal reference has no finding to recall.",
    "finding": "A report is in the slice of each finding that its reference has.",
    "fold": "Each fold was predicted by a model of its own.",
    "seen": "Seen references are in the training split word for word.",
}


def _notes(by: str) -> list[str]:
    return [_INTERVALS, *([_NOTES[by]] if by in _NOTES else [])]


def _gap(by: str, scores: dict[str, Score], columns: Mapping[str, Column]) -> dict[str, Score]:
    """Without a gap that follows from how the studies were divided, whatever the method."""
    circular = {k for k, c in columns.items() if c.metric in _CLINICAL and c.higher_is_better}
    return {k: Score(None) if by == "normal" and k in circular else v for k, v in scores.items()}


def _lines(name: str, count: Cell, scores: Sequence[Score], style: str) -> list[list[Cell]]:
    """The values, with their intervals under them."""
    values = [Cell(name), count, *(number_cell(score.value, style) for score in scores)]
    intervals = [Cell(interval_text(score.low, score.high)) for score in scores]
    if any(cell.text for cell in intervals):
        return [values, [Cell(""), Cell(""), *intervals]]
    return [values]


def slice_tables(scores: Scores) -> Iterator[Table]:
    """For each way of slicing, the headline scores of its slices, and then the gaps."""
    known = [name for name, score in scores.metrics.items() if score.value is not None]
    shown = [name for name in known if scores.outputs[name].headline] or known
    for by in dict.fromkeys(each.by for each in scores.slices):
        own = [each for each in scores.slices if each.by == by]
        for start in range(0, len(shown), _SIDE_BY_SIDE):
            names, rows = shown[start : start + _SIDE_BY_SIDE], []
            for each in own:
                count = number_cell(each.samples, ",d")
                rows += _lines(each.name, count, [each[name] for name in names], ".3f")
            for each in own:
                for other, gap in each.gaps.items():
                    title, kept = f"{each.name} minus {other}", _gap(by, gap, scores.outputs)
                    rows += _lines(title, Cell(""), [kept[name] for name in names], "+z.3f")
            columns = ["Slice", "Reports", *(scores.outputs[name].title for name in names)]
            is_last = start + _SIDE_BY_SIDE >= len(shown)
            yield Table(f"By {by}", columns, rows, _notes(by) if is_last else [])


def slice_difference_tables(differences: Sequence[SliceDifference]) -> Iterator[Table]:
    """The slices of all of the tables are one family in Holm's correction."""
    columns, notes = ["Slice", "Reports", *DIFFERENCE_COLUMNS], difference_notes(differences)
    for by in dict.fromkeys(row.by for row in differences):
        rows = [
            [Cell(row.slice), number_cell(row.samples, ",d"), *difference_row(row)]
            for row in differences
            if row.by == by
        ]
        yield Table(f"By {by}", columns, rows, [*_notes(by), *notes])


def pooled_slices(row: Row) -> list[dict[str, Any]]:
    """A row's slices as data, over its seeds."""
    seeds = [{(each.by, each.name): each for each in record.slices} for record in row.records]
    pooled = []
    for key, first in seeds[0].items():
        if all(key in seed for seed in seeds):
            same = [seed[key] for seed in seeds]
            units = min(first.samples, row.units)
            gaps = {
                k: _pooled([_gap(e.by, e.gaps.get(k, {}), row.first.columns) for e in same], units)
                for k in first.gaps
            }
            metrics = _pooled([each.metrics for each in same], units)
            pooled.append(vars(first) | {"metrics": metrics, "gaps": gaps})
    return pooled


def _pooled(seeds: Sequence[dict[str, Score]], units: int) -> dict[str, dict[str, float | None]]:
    """Each score's mean over the seeds, with its interval and SD."""
    found = {}
    for name in seeds[0]:
        scores = [seed.get(name, Score(None)) for seed in seeds]
        mean, values = pooled_score(scores, units), [score.value or 0.0 for score in scores]
        deviation = stdev(values) if mean.value is not None and len(values) > 1 else None
        found[name] = {"value": mean.value, "low": mean.low, "high": mean.high, "sd": deviation}
    return found


def board_slice_tables(board: Board) -> Iterator[Table]:
    """The metric that ranks the board, with a line for each row and slice."""
    pooled = {chart_name(row): pooled_slices(row) for row in board.rows}
    metric = board.rank_by

    def cells(label: str, name: str, count: Cell, scores: dict, style: str) -> list[Cell]:
        score = scores.get(metric, {})
        ends = Cell(interval_text(score.get("low"), score.get("high")))
        spread = Cell("") if score.get("sd") is None else number_cell(score["sd"])
        return [
            Cell(name),
            count,
            Cell(label),
            number_cell(score.get("value"), style),
            spread,
            ends,
        ]

    for by in dict.fromkeys(each["by"] for slices in pooled.values() for each in slices):
        lines: dict[str, list[list[Cell]]] = {}
        gaps: dict[str, list[list[Cell]]] = {}
        for label, slices in pooled.items():
            for each in (each for each in slices if each["by"] == by):
                name, count = each["name"], number_cell(each["samples"], ",d")
                lines.setdefault(name, []).append(cells(label, name, count, each["metrics"], ".3f"))
                for other, gap in each["gaps"].items() if by != "finding" else ():
                    title = f"{name} minus {other}"
                    gaps.setdefault(title, []).append(cells(label, title, Cell(""), gap, "+z.3f"))
        yield Table(
            f"{board.heading(metric)} by {by}: {board.title}",
            ["Slice", "Reports", "Method", board.heading(metric), "SD", "95%"],
            [line for group in (*lines.values(), *gaps.values()) for line in group],
            [*_notes(by), *advantage_notes(board.rows)],
        )
