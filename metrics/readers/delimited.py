"""CSV and TSV as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from metrics.base.errors import InputError, first_few, repeated

_DELIMITERS = ",;\t|"
_HEADER_LINES = 10  # a title may stand above the header


def column_key(name: str) -> str:
    """One spelling for "Study ID", " study-id " and "study_id"."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_delimited(
    text: str, path: Path, known: Collection[str], needs_header: bool = False
) -> list[tuple[str, dict[str, str]]]:
    """Each row's place in the file and its cells by `column_key`.

    The header is the first row with a `known` name in it, and the delimiter is the one that shows
    the most of them. A file with no header must have one column, which is called "report".
    """
    header_line, delimiter = _find_header(text, path, known)
    if not header_line and needs_header:
        raise InputError(f"{path} has no header with columns such as {first_few(sorted(known), 4)}")
    if not header_line:
        return _headless(text, path)
    rows = [(line, cells) for line, cells in _rows(text, path, delimiter) if line >= header_line]
    header = [column_key(cell) for cell in rows[0][1]]
    if twice := [name for name in repeated(header) if name in known]:
        raise InputError(f"{path}, line {header_line}: the column {twice[0]!r} appears twice")
    width = max(index for index, name in enumerate(header, 1) if name)
    found = []
    for line, cells in rows[1:]:
        if not any(cell.strip() for cell in cells):
            if width > 1:
                continue
            cells = [""]  # in a single column, a blank line is an empty report
        elif len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {width} columns; "
                f"a report with {delimiter!r} in it needs quotes"
            )
        elif width > 1 and all(map(str.__eq__, map(column_key, cells), header[:width])):
            raise InputError(f"{path}, line {line}: the header appears again")
        found.append((f"line {line}", {k: v for k, v in zip(header, cells, strict=False) if k}))
    return found


def _rows(text: str, path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a cell is far over the limit on length" if "limit" in str(error) else "bad quoting"
        raise InputError(f"{path}, line {line}: {cause} ({error})") from error


def _find_header(text: str, path: Path, known: Collection[str]) -> tuple[int, str]:
    """The header's line, or 0 if there is none, and its delimiter."""
    best = (0, 0, ",")
    lines = islice(io.StringIO(text, newline=""), _HEADER_LINES)
    for line, row in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
                hits = sum(column_key(cell) in known for cell in cells)
                # A report that happens to hold ", findings," is a sentence, not a header.
                if hits > best[0] and not row.rstrip('"\r\n ').endswith("."):
                    best = (hits, line, delimiter)
    return best[1:]


def _headless(text: str, path: Path) -> list[tuple[str, dict[str, str]]]:
    rows = list(_rows(text, path, "\t" if path.suffix.lower() == ".tsv" else ","))
    first = next((cells[0] for _, cells in rows if cells and cells[0].strip()), "")
    if len(parts := re.split("[;\t]", first)) > 1 and all(len(p.split()) < 3 for p in parts):
        rows = [(1, parts)]  # an unknown header, in another dialect
    for line, cells in rows:
        if any(cell.strip() for cell in cells[1:]):
            raise InputError(
                f"{path}, line {line}: several cells ({first_few([c[:30] for c in cells])}) and no "
                "known header; name the columns with --column and --id-column, or quote the reports"
            )
    return [(f"line {line}", {"report": cells[0] if cells else ""}) for line, cells in rows]
