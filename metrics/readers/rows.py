"""A file of any of our formats, as rows of named values."""

import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError
from metrics.base.files import MAX_CHARACTERS, parse_json, read_text
from metrics.readers import delimited
from metrics.readers.delimited import HEADER_LINES, NO_NAME, column_key
from metrics.readers.headers import could_be_name
from metrics.readers.nested import Row, flatten, json_rows
from metrics.readers.workbook import read_sheet

_JSON = re.compile(r"""\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]\s*(["\n]|$))""")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_rows(
    path: Path,
    known: Collection[str],
    needs_header: bool = False,
    any_header: bool = False,
    split: str = "test",
) -> list[Row]:
    """The rows of a file in any of our forms. `known` column names mark a table's header.

    With `any_header`, a header of other names is recognised by its look, and a column without a
    name is called `NO_NAME` in place of "report". `split` picks a list of an annotation file.
    """
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix == ".xlsx":
        cells = read_sheet(path)
        _, line = delimited.find_header(cells[:HEADER_LINES], known, any_header)
        return delimited.name_cells(cells, line, path, known, any_header)
    text = read_text(path)
    if suffix in (".jsonl", ".ndjson"):
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        rows = [(f"line {n}", flatten(parse_json(line, path, n))) for n, line in lines]
    elif suffix == ".json":
        if re.match(r"\s*\{[^\n]*\}\s*\n\{", text):
            raise InputError(f"{path} has an object on each line; rename it to end in .jsonl")
        rows = json_rows(parse_json(text, path), path, split)
    elif _JSON.match(text):
        raise InputError(f"{path} holds JSON; rename it to end in .json, or .jsonl for JSON Lines")
    elif suffix in (".csv", ".tsv"):
        return delimited.read_delimited(text, path, known, needs_header, any_header)
    else:
        rows = _lines(text, path, known)
    if not any_header:
        for _, row in rows:
            if NO_NAME in row:
                row["report"] = row.pop(NO_NAME)
    return rows


def _lines(text: str, path: Path, known: Collection[str]) -> list[Row]:
    # Only the file's own line end divides reports; a stray carriage return is inside one.
    reports = re.split("\r?\n" if "\n" in text else "\r", text)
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
        if isinstance(value, list) and len(value) == 1:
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
