"""A table, apart from any file format, and the cells that tables of scores share."""

from dataclasses import dataclass, field

from leaderboards.rows import Row

MISSING = "n/a"
NO_INTERVAL = "no interval"
SEEDS_AGREE_NOTE = (
    "‡ The seeds agree (SD under 0.0005). The score is still not exact: "
    "it varies with the test studies as much as any other."
)


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None = None
    """What the cell sorts by; None for text and for missing values."""
    bold: bool = False
    detail: str = ""
    """Shown where there is room, such as an interval."""
    note: str = ""
    """Explains a mark in `text`, and joins the notes of any table that holds the cell."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        own = dict.fromkeys(cell.note for row in self.rows for cell in row if cell.note)
        added = [note for note in own if note not in self.notes]
        # After the first note, which says what the cells are.
        object.__setattr__(self, "notes", [*self.notes[:1], *added, *self.notes[1:]])

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return any(c.number is not None for c in cells) or all(c.text == MISSING for c in cells)


def number_cell(value: float | None, style: str = ".3f") -> Cell:
    return Cell(MISSING) if value is None else Cell(format(value, style), value)


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"[{low:z.3f}, {high:z.3f}]"


def spread_text(row: Row, metric: str) -> str:
    """The SD over seeds, or ‡ in place of a "± 0.000" that would look exact."""
    deviation = row.deviation(metric)
    if deviation is None:
        return ""
    return "‡" if round(deviation, 3) == 0 else f"± {deviation:.3f}"


def score_cell(row: Row, metric: str, mark: str = "", bold: bool = False) -> Cell:
    """Mean ± SD over seeds."""
    mean, spread = row.mean(metric), spread_text(row, metric)
    if mean is None:
        return Cell(MISSING)
    text = f"{mean:.3f} {spread}".strip() + mark
    note = SEEDS_AGREE_NOTE if spread == "‡" else ""
    return Cell(text, mean, bold, interval_text(*row.interval(metric)), note)
