"""A file of any of our formats as rows of named values, which can be looked at by column."""

import logging
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few
from metrics.base.files import MAX_CHARACTERS, parse_json, read_text
from metrics.readers.delimited import (
    HEADER_LINES,
    NO_NAME,
    column_key,
    could_be_name,
    find_header,
    is_lone_header,
    may_be_lone_header,
    name_cells,
    read_delimited,
    read_sheet,
)
from metrics.readers.delimited import Row as Row
from metrics.readers.names import (
    KNOWN,
    SPLIT_COLUMNS,
    names_an_answer,
    split_name,
)
from metrics.readers.nested import flatten, json_rows

_log = logging.getLogger(__name__)

_SAMPLE = 200
_FILE = re.compile(r"\.(png|jpe?g|dcm|tiff?|txt)\W*$", re.I)
_TWO_WORDS = re.compile(r"[^\W\d]{2}\W*\s\W*[^\W\d]{2}|[^\W\d]{3} ?[.。]$")
_JSON = re.compile(r"""\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]\s*(["\n]|$))""")
_SURROGATE = re.compile("[\ud800-\udfff]")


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
        # A request that failed leaves a row with an error in place of an answer.
        blank = dict.fromkeys(columns)
        is_answer = names_an_answer(columns[0])
        if len(columns) == 1:
            cells: list[Any] = [row.get(columns[0]) for _, row in self.rows]
            if all(type(c) is str and c.isascii() and len(c) <= MAX_CHARACTERS for c in cells):
                return cells  # the same, and much faster
        return [
            read_report(
                blank | row if columns[0] not in row and (is_answer or _has_failed(row)) else row,
                columns,
                f"{path}, {place}",
            )
            for place, row in self.rows
        ]

    def of_split(self, split: str) -> "Table":
        """The rows of one split, if a column divides the file into several. "all" is every row."""
        wanted = split_name(split) or split
        for name in SPLIT_COLUMNS if split != "all" else ():
            cells = self.cells(name) if name in self.names else []
            known = {cell: split_name(cell) or cell for cell in set(cells)}
            splits = sorted(set(known.values()) - {""})
            if not any(map(split_name, splits)) or (len(splits) == 1 and wanted == "test"):
                continue
            if wanted not in splits:
                raise InputError(
                    f"{self.path} has no {split!r} rows: its column {name!r} holds "
                    f"{first_few(splits)}; choose one with --split, or give --split all"
                )
            rows = [
                row for row, cell in zip(self.rows, cells, strict=True) if known[cell] == wanted
            ]
            _log.info(
                f"note: {len(rows):,} of the {len(cells):,} rows of {self.path} are read, those "
                f"whose {name!r} is {wanted}; --split all reads every row"
            )
            return Table(self.path, rows)
        return self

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
            return cells[0] if may_be_lone_header(cells) else None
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
    table = Table(path, read_rows(path, {*KNOWN, *named}, needs_header=False, split=split))
    if table.names == [NO_NAME] and ".json" not in path.name.lower():
        table = _below_title(table) if ".txt" not in path.name.lower() else table
        first = table.rows[0][1][NO_NAME]
        if column_key(first) in named or is_lone_header(first):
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
        if not cells[index - 1] and is_lone_header(cells[index]):
            return Table(table.path, table.rows[index:])
    return table


def _has_failed(row: dict[str, Any]) -> bool:
    return any(value and re.search(r"error|exception", name) for name, value in row.items())


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):  # a study's first image names it
        return _cell(value[0]) if value else ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else ""
    return str(value) if isinstance(value, int) else ""


def read_rows(
    path: Path, known: Collection[str], needs_header: bool = True, split: str = "test"
) -> list[Row]:
    """The rows of a file in any of our forms. `known` column names mark a table's header.

    Unless it `needs_header`, one of other names is recognised by its look, and a column without a
    name is called `NO_NAME`. `split` picks a list of an annotation file.
    """
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix == ".xlsx":
        cells = read_sheet(path)
        _, line = find_header(cells[:HEADER_LINES], known, not needs_header)
        return name_cells(cells, line, path, known, not needs_header)
    text = read_text(path)
    if suffix in (".jsonl", ".ndjson"):
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        return [(f"line {n}", flatten(parse_json(line, path, n))) for n, line in lines]
    if suffix == ".json":
        if re.match(r"\s*\{[^\n]*\}\s*\n\{", text):
            raise InputError(f"{path} has an object on each line; rename it to end in .jsonl")
        return json_rows(parse_json(text, path), path, split)
    if _JSON.match(text):
        raise InputError(f"{path} holds JSON; rename it to end in .json, or .jsonl for JSON Lines")
    if suffix in (".csv", ".tsv"):
        return read_delimited(text, path, known, not needs_header)
    return _lines(text, path, known)


def _lines(text: str, path: Path, known: Collection[str]) -> list[Row]:
    # Only the file's own line end divides reports; a stray carriage return is inside one.
    reports = text.replace("\r\n", "\n").split("\n" if "\n" in text else "\r")
    reports = reports if reports[-1] else reports[:-1]
    start = [report for report in reports[:200] if report.strip()]
    names = re.split("[,;\t|]", start[0].replace('"', "")) if start else []
    has_header = (
        len(names) > 1
        and all(could_be_name(name) for name in names if name)
        and any(column_key(name) in known for name in names)
    )
    has_ids = all(re.match(r"\S*\w\t+\S|[^\s,]*\d[^\s,]*[,|]\D", report) for report in start)
    if has_header or (start and has_ids):
        raise InputError(f"{path} holds a table with columns; rename it to end in .csv or .tsv")
    return [(f"line {n}", {NO_NAME: report}) for n, report in enumerate(reports, 1)]


def read_report(row: dict[str, Any], columns: list[str], place: str) -> str:
    """The text under `columns`, joined. `place` begins the message if there is none."""
    if not any(column in row for column in columns):
        raise InputError(f"{place}: there is no {columns[0] or 'report'}")
    parts = []
    for value in map(row.get, columns):
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, str):
            parts.append(value)
        elif not (value is None or (isinstance(value, float) and math.isnan(value))):
            raise InputError(f"{place}: expected one report as text, not {str(value)[:60]}")
    text = " ".join(filter(None, parts))
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place}: the report is over the {MAX_CHARACTERS:,} character limit")
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{place}: the report holds half of a Unicode surrogate pair")
    return text


def read_id(value: Any, place: str, kind: str = "id") -> str:
    """An id as text. `place` begins the message if `value` cannot be one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{place}: the {kind} is missing, or is neither text nor a whole number")
    return str(value).strip()
