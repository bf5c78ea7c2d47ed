"""The user's choices on how files are read, and one side's reports read by them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metrics.readers.columns import FLAGS, Choice, candidates, choose_column, is_prompt
from metrics.readers.markup import find_markup, strip_markup
from metrics.readers.names import Side
from metrics.readers.table import Table, read_table, split_names


@dataclass(frozen=True)
class Reading:
    """The options of the same names. What is left out is decided from the files."""

    column: str | None = None
    reference_column: str | None = None
    id_column: str | None = None
    reference_id_column: str | None = None
    by_order: bool = False
    strip_markup: bool = False

    def table(self, path: Path, split: str = "test") -> Table:
        options = (self.column, self.reference_column, self.id_column, self.reference_id_column)
        return read_table(path, [name for each in options for name in split_names(each)], split)


@dataclass(frozen=True)
class Source:
    """Where one side's reports came from."""

    name: str
    column: str | None
    markup: dict[str, int] = field(default_factory=dict)
    """How many reports held each kind."""

    @property
    def place(self) -> str:
        return f"column {self.column!r} of {self.name}" if self.column else self.name

    def as_json(self) -> dict[str, Any]:
        return {"source": self.name, "column": self.column, "markup": self.markup}


def read_alone(
    table: Table, reading: Reading, say: Callable[[str], None]
) -> tuple[list[str], Source]:
    """A file's predictions, or its references if it has nothing else."""
    if not set(split_names(reading.id_column)) <= set(table.names) and len(table.names) > 1:
        raise table.lacks(reading.id_column)
    column = reading.column
    if not column and not candidates(table, "prediction"):
        references = candidates(table, "reference")
        column = references[0] if len(references) == 1 else None
    return read_side(table, choose_column(table, "prediction", column), "prediction", reading, say)


def read_side(
    table: Table, choice: Choice, side: Side, reading: Reading, say: Callable[[str], None]
) -> tuple[list[str], Source]:
    """The chosen reports in the file's order, stripped of markup if `reading` asks for that."""
    texts = table.texts(choice.columns)
    if choice.message:
        say(choice.message)
    if first := table.doubtful_header:
        say(
            f"warning: the first line of {table.path}, {first!r}, is read as a report; "
            f"if it is a header, name it with {FLAGS[side]}"
        )
    start = table.rows[0][0]
    if len(table.names) == 1 and start.startswith("line") and start not in ("line 1", "line 2"):
        say(f"note: the reports in {table.path} start at {start}, below a title and a header")
    asked = [n for n in table.names if n not in choice.columns and is_prompt(table, n)]
    asked = [name for name in asked if table.is_text(name)]
    prompts = table.cells(asked[0]) if asked else [""] * len(texts)
    marked = [found for found in map(find_markup, texts, prompts) if found]
    counts = dict(Counter(kind for found in marked for kind in found))
    share = f"{len(marked):,} of the {len(texts):,} reports in {table.path}"
    kinds = ", ".join(f"{kind} in {count:,}" for kind, count in counts.items())
    if counts and reading.strip_markup:
        texts = list(map(strip_markup, texts, prompts))
        say(f"note: markup was stripped from {share} ({kinds})")
    elif counts:
        say(
            f"warning: {share} hold markup, which is read as "
            f"text ({kinds}); --strip-markup removes it"
        )
    return texts, Source(str(table.path), "+".join(choice.columns) or None, counts)
