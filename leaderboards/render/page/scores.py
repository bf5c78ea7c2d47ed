"""The page's tables of scores, with each method's variants folded under it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from leaderboards.rows import Board, Row
from leaderboards.tables import ranking
from leaderboards.tables.marks import marked
from leaderboards.tables.table import (
    MISSING,
    NO_INTERVAL,
    SEEDS_AGREE_NOTE,
    Cell,
    interval_text,
    number_cell,
    spread_text,
)


@dataclass(frozen=True)
class ScoreCell(Cell):
    spread: str = ""
    mark: tuple[str, str] | None = None
    """With what it means."""


@dataclass(frozen=True)
class Line:
    rank: int
    row: Row
    cells: list[Cell]

    @property
    def name(self) -> str:
        return marked(self.row)


@dataclass(frozen=True)
class FoldedTable:
    columns: list[tuple[str, int]]
    """Each heading, with 1 if its best value is its highest, and -1 if it is its lowest."""
    groups: list[list[Line]]
    """A method's own line, and then its variants."""


def main_table(board: Board) -> FoldedTable:
    """The score that ranks comes first, so that a phone shows it without scrolling."""
    others = [metric for metric in board.headline if metric != board.rank_by]

    def cells(row: Row) -> list[Cell]:
        return [
            _score(board, row, board.rank_by),
            _gain(row, board.rank_by),
            *(_score(board, row, metric) for metric in others),
            number_cell(len(row.records), "d"),
            number_cell(row.distinct_reports, ".0f"),
        ]

    columns = [_column(board, board.rank_by), _column(board, board.rank_by, " gain")]
    columns += [_column(board, metric) for metric in others]
    return FoldedTable([*columns, ("Seeds", 1), ("Distinct", 1)], _folded(board, cells))


def further_table(board: Board) -> FoldedTable:
    metrics, gains = ranking.further_metrics(board), ranking.further_gains(board)

    def cells(row: Row) -> list[Cell]:
        return [
            *(_score(board, row, metric) for metric in metrics),
            *(_gain(row, metric) for metric in gains),
            ranking.duration_cell(row.train_seconds),
            ranking.millions_cell(row.parameters),
        ]

    columns = [*(_column(board, m) for m in metrics), *(_column(board, m, " gain") for m in gains)]
    return FoldedTable([*columns, ("Training", -1), ("Parameters", -1)], _folded(board, cells))


def notes(board: Board) -> list[str]:
    """What stands under the ranking."""
    found = ranking.star_notes(board)
    if any(verdict.no_verdict for verdict in board.over_constant.values()):
        found.insert(1, "? No verdict against constant, for a reason that follows.")
    if any(spread_text(row, metric) == "‡" for row in board.rows for metric in board.columns):
        found.append(SEEDS_AGREE_NOTE)
    return [*found, ranking.GAIN_NOTE, *ranking.board_notes(board)]


def methods(board: Board) -> list[list[Row]]:
    """The rows of each method. The one at its defaults leads, and not the best one, which would
    be a setting chosen on the test split."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in board.rows:
        groups[row.first.method].append(row)
    for rows in groups.values():
        rows.sort(key=_is_variant)
    labels = [row.label for row in board.rows]
    return sorted(groups.values(), key=lambda rows: labels.index(rows[0].label))


def _is_variant(row: Row) -> bool:
    return bool(row.first.overrides or row.first.trained_on)


def _folded(board: Board, cells: Callable[[Row], list[Cell]]) -> list[list[Line]]:
    ranks = {row.label: rank for rank, row in enumerate(board.rows, 1)}
    return [[Line(ranks[row.label], row, cells(row)) for row in rows] for rows in methods(board)]


def _column(board: Board, metric: str, suffix: str = "") -> tuple[str, int]:
    return board.heading(metric) + suffix, board.direction(metric)


def _mark(board: Board, row: Row, metric: str) -> tuple[str, str] | None:
    if board.beats_constant(row, metric):
        return "*", "Better than every constant row"
    verdict = board.over_constant.get((row.label, metric))
    return ("?", f"No verdict: {verdict.no_verdict}") if verdict and verdict.no_verdict else None


def _score(board: Board, row: Row, metric: str) -> Cell:
    if (mean := row.mean(metric)) is None:
        return Cell(MISSING)
    return ScoreCell(
        f"{mean:.3f}",
        mean,
        bold=board.is_best(row, metric),
        detail=interval_text(*row.interval(metric)) or NO_INTERVAL,
        spread=spread_text(row, metric),
        mark=_mark(board, row, metric),
    )


def _gain(row: Row, metric: str) -> Cell:
    if (gain := row.gain(metric)) is None:
        return Cell(MISSING)
    ends = interval_text(*row.gain_interval(metric))
    return Cell(f"{gain:+z.3f}", gain, detail=ends or NO_INTERVAL)
