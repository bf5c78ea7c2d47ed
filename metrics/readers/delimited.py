"""CSV and TSV as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from metrics.base.errors import InputError, first_few, repeated
from metrics.readers import headers

_DELIMITERS = ",;\t|"
HEADER_LINES = 10  # a title may stand above the header
_START = 200_000  # characters, which hold those lines
_ID = re.compile(r"\S*\d\S*")
NO_NAME = ""
"""With `any_header`, what the one column of a file without a header is called."""

Line = tuple[int, list[str]]
"""A row's line number and its cells."""


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """One spelling for "Study ID", " study-id " and "study_id"."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_delimited(
    text: str,
    path: Path,
    known: Collection[str],
    needs_header: bool = False,
    any_header: bool = False,
) -> list[tuple[str, dict[str, str]]]:
    """Each row's place in the file and its cells by `column_key`.

    The header is the first row with a `known` name in it, and the delimiter is the one that shows
    the most of them. With `any_header`, a header of other names is recognised by its look. A file
    with no header must have one column, which is called "report".
    """
    starts = {delimiter: _first_rows(text, delimiter) for delimiter in _DELIMITERS}
    found = {d: find_header(start, known, any_header) for d, start in starts.items()}
    delimiter = max(found, key=lambda d: found[d][0])
    header_line = found[delimiter][1]
    if not header_line and needs_header:
        raise InputError(f"{path} has no header with columns such as {first_few(sorted(known), 4)}")
    if not header_line:
        delimiter = "\t" if ".tsv" in path.name.lower() else ","
    rows = list(_rows(text, path, delimiter))
    return name_cells(rows, header_line, path, known, any_header, delimiter)


def find_header(
    start: Sequence[Line], known: Collection[str], any_header: bool
) -> tuple[tuple[int, int], int]:
    """How good the best header in a table's first rows is, and its line, or 0 if there is none."""
    best, best_line = (0, 0), 0
    filled = [(line, cells) for line, cells in start if any(cell.strip() for cell in cells)]
    for index, (line, cells) in enumerate(filled):
        width = sum(bool(cell.strip()) for cell in cells)
        above = [row for _, row in filled[:index]]
        below = [row for _, row in filled[index + 1 :]]
        hits = sum(column_key(cell) in known for cell in cells)
        # A report that holds ", findings," is a sentence, not a header.
        if _ends_sentence(cells):
            continue
        # Nor is a bare "Findings" below a sentence, or inside a quoted cell.
        if len(cells) == 1 and any(_ends_sentence(row) or '"' in "".join(row) for row in above):
            continue
        if best[1] and not headers.is_header(cells, below):  # a row of data, below its header
            continue
        if hits > best[0]:
            best, best_line = (hits, 0), line
        elif any_header and not best_line and headers.is_header(cells, below):
            titles_only = all(sum(map(bool, row)) < max(width, 2) for row in above)
            if titles_only and len(below[0]) == len(cells):
                best, best_line = (0, len(cells)), line
    return best, best_line


def name_cells(
    rows: Sequence[Line],
    header_line: int,
    path: Path,
    known: Collection[str],
    any_header: bool,
    delimiter: str = ",",
) -> list[tuple[str, dict[str, str]]]:
    """The rows below the header, each with its place and its cells by name."""
    if not header_line:
        return _headless(rows, path, any_header)
    rows = [(line, cells) for line, cells in rows if line >= header_line]
    written = [column_key(cell) for cell in rows[0][1]]
    header = headers.with_index_name(written) if any_header else written
    if twice := [name for name in repeated(header) if name in known or (name and any_header)]:
        if any_header and not set(twice) & set(known):
            header = [f"{n}.{i}" if n in twice else n for i, n in enumerate(header, 1)]
        else:
            name = next(name for name in twice if name in known)
            raise InputError(f"{path}, line {header_line}: the column {name!r} appears twice")
    width = max(index for index, name in enumerate(header, 1) if name)
    last = written[width - 1]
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
        elif (
            width > 1
            and len(cells[width - 1].strip()) <= 2 * len(last)
            and [column_key(cell) for cell in cells[:width]] == written[:width]
        ):
            raise InputError(f"{path}, line {line}: the header appears again")
        found.append((f"line {line}", {k: v for k, v in zip(header, cells, strict=False) if k}))
    return found


def _ends_sentence(cells: Sequence[str]) -> bool:
    return cells[-1].rstrip().endswith(".")


def _first_rows(text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(
        io.StringIO(text[:_START], newline=""), delimiter=delimiter, skipinitialspace=True
    )
    rows, line = [], 1
    with suppress(csv.Error):  # `_rows` reports it, if this is the file's delimiter
        for cells in islice(reader, HEADER_LINES):
            rows.append((line, cells))
            line = reader.line_num + 1
    return rows


def _rows(text: str, path: Path, delimiter: str) -> Iterator[Line]:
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


def _headless(
    rows: Sequence[Line], path: Path, any_header: bool
) -> list[tuple[str, dict[str, str]]]:
    filled = [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]
    if any_header and filled and (names := headers.numbered_names([row for _, row in filled])):
        return [(f"line {line}", dict(zip(names, cells, strict=True))) for line, cells in filled]
    first = next((cells[0] for _, cells in filled if cells[0].strip()), "")
    parts = re.split("[;\t|]", first)
    if len(parts) > 1 and (all(len(p.split()) < 3 for p in parts) or _ID.fullmatch(parts[0])):
        rows = [(1, parts)]  # columns, in another dialect
    for line, cells in rows:
        if any(cell.strip() for cell in cells[1:]):
            raise InputError(
                f"{path}, line {line}: several cells ({first_few([c[:30] for c in cells])}) and no "
                "known header; name the columns with --column and --id-column, or quote the reports"
            )
    name = NO_NAME if any_header else "report"
    return [(f"line {line}", {name: cells[0] if cells else ""}) for line, cells in rows]
