"""A file's rows, looked at by column."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few
from metrics.readers import headers
from metrics.readers.delimited import HEADER_LINES, NO_NAME, column_key
from metrics.readers.names import KNOWN
from metrics.readers.nested import Row
from metrics.readers.rows import read_id, read_report, read_rows

_SAMPLE = 200
_FILE = re.compile(r"\.(png|jpe?g|dcm|tiff?|txt)\W*$", re.I)
_TWO_WORDS = re.compile(r"[^\W\d]{2}\W*\s\W*[^\W\d]{2}|[^\W\d]{3} ?[.。]$")


def split_names(option: str | None) -> list[str]:
    """The columns that an option such as "findings+impression" names."""
    return [column_key(name) for name in option.split("+")] if option else []


@dataclass(frozen=True)
class Table:
    """A column's kind is judged on a sample of rows, so that wide and long files stay quick."""

    path: Path
    rows: list[Row]

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(key for _, row in self.rows for key in row))

    @cached_property
    def _sampled(self) -> list[Row]:
        return self.rows[:: max(1, len(self.rows) // _SAMPLE)]

    def sample(self, name: str) -> list[str]:
        """Some of a column's cells that are not blank."""
        return [cell for _, row in self._sampled if (cell := _cell(row.get(name)))]

    def cells(self, name: str) -> list[str]:
        """A column as text, blank where a value is missing. "a+b" joins two columns."""
        if "+" in name and name not in self.names:
            return ["+".join(row) for row in zip(*map(self.cells, name.split("+")), strict=True)]
        return [_cell(row.get(name)) for _, row in self.rows]

    def is_text(self, name: str) -> bool:
        """Whether a column holds free text, and not ids, paths, numbers or one-word classes."""
        cells = self.sample(name)
        worded = [c for c in cells if _TWO_WORDS.search(c) and not _FILE.search(c)]
        return len(worded) > len(cells) / 4

    def is_blank(self, name: str) -> bool:
        return all(row.get(name) in ("", None) for _, row in self._sampled)

    def texts(self, columns: list[str]) -> list[str]:
        path = str(self.path)
        return [read_report(row, columns, f"{path}, {place}") for place, row in self.rows]

    def ids(self, name: str) -> list[str]:
        """A column in which every row must have an id."""
        cells = self.cells(name)
        if not all(cells):
            read_id(None, f"{self.path}, {self.rows[cells.index('')][0]}")
        return cells

    def lacks(self, option: str | None) -> InputError:
        """The error for a column that the user named and the file does not have."""
        return InputError(f"{self.path} has no {option} column among {first_few(self.names, 8)}")

    @cached_property
    def doubtful_header(self) -> str | None:
        """The first line of a single column, if it could be a header as well as a report."""
        if self.names == [NO_NAME] and self.rows[0][0].startswith("line"):
            cells = self.cells(NO_NAME)
            return cells[0] if headers.may_be_lone_header(cells) else None
        return None

    def with_header(self) -> "Table":
        """A single column, with its first line as its name."""
        name = column_key(self.rows[0][1][NO_NAME])
        return Table(self.path, [(place, {name: row[NO_NAME]}) for place, row in self.rows[1:]])

    def without_trailing_blanks(self, keep: int = 0) -> "Table":
        """Blank lines at the end of a single column are dropped, down to `keep` rows."""
        end = len(self.rows)
        while (
            len(self.names) == 1
            and end > keep
            and not _cell(self.rows[end - 1][1].get(self.names[0]))
        ):
            end -= 1
        return self if end == len(self.rows) else Table(self.path, self.rows[:end])


def read_table(path: Path, named: Collection[str] = (), split: str = "test") -> Table:
    """Read a file of reports. `named` columns are those that the user has asked for."""
    table = Table(path, read_rows(path, {*KNOWN, *named}, any_header=True, split=split))
    if table.names == [NO_NAME] and ".json" not in path.name.lower():
        table = _below_title(table) if ".txt" not in path.name.lower() else table
        first = table.rows[0][1][NO_NAME]
        if column_key(first) in named or headers.is_lone_header(first):
            table = table.with_header()
    if not table.rows:
        raise InputError(f"{path} holds no reports")
    return table


def _below_title(table: Table) -> Table:
    """A single column from its header on, if a title and a blank line stand above that."""
    cells = [row[NO_NAME].strip() for _, row in table.rows[:HEADER_LINES]]
    for index in range(1, len(cells)):
        if cells[index - 1].endswith("."):
            break
        if not cells[index - 1] and headers.is_lone_header(cells[index]):
            return Table(table.path, table.rows[index:])
    return table


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):  # a study's first image names it
        return _cell(value[0]) if value and not isinstance(value[0], list) else ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else ""
    return str(value) if isinstance(value, int) else ""
