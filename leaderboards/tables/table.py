"""A table, apart from any file format, and the cells that tables of scores share."""

from dataclasses import dataclass, field

from leaderboards.rows import Row

MISSING = "n/a"


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None = None
    """What the cell sorts by; None for text and for missing values."""
    bold: bool = False
    detail: str = ""
    """Shown where there is room, such as an interval."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return any(c.number is not None for c in cells) or all(c.text == MISSING for c in cells)


def number_cell(value: float | None, style: str = ".3f") -> Cell:
    return Cell(MISSING) if value is None else Cell(format(value, style), value)


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"[{low:.3f}, {high:.3f}]"


def score_cell(row: Row, metric: str, mark: str = "", bold: bool = False) -> Cell:
    """Mean ± SD over seeds."""
    mean, deviation = row.mean(metric), row.deviation(metric)
    if mean is None:
        return Cell(MISSING)
    spread = "" if deviation is None else f" ± {deviation:.3f}"
    return Cell(f"{mean:.3f}{spread}{mark}", mean, bold, interval_text(*row.interval(metric)))
