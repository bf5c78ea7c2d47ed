"""CSV, TSV and Excel sheets as people save them, and where their header is. Cells stay text."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few, one_line, repeated
from metrics.readers.names import INDEX, role

_DELIMITERS = ",;\t|"
HEADER_LINES = 10  # a title may stand above the header
_START = 200_000  # characters, which hold those lines
_ID = re.compile(r"\S*\d\S*")
NO_NAME = ""
"""What the one column of a file without a header is called."""

Line = tuple[int, list[str]]
"""A row's line number and its cells."""
Row = tuple[str, dict[str, Any]]
"""Where a row is in its file, and its values by `column_key`."""
_NAME = re.compile(r"(?=.*[^\W\d])[\w#][\w ()/#@+.:-]{0,60}(?<![.:])")
_REPORT_WORDS = re.compile(r"\b(no|not|none|normal|abnormal|negative|stable|acute|see)\b", re.I)


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """One spelling for "Study ID", " study-id " and "study_id"."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_delimited(text: str, path: Path, known: Collection[str], any_header: bool) -> list[Row]:
    """The header is the first row with a `known` name in it, and the delimiter is the one that
    shows the most of them. With `any_header`, a header of other names is recognised by its look,
    and a file of one column needs none."""
    found = {}
    for delimiter in _DELIMITERS:
        start = islice(_rows(text[:_START], path, delimiter, strict=False), HEADER_LINES)
        found[delimiter] = find_header(list(start), known, any_header)
    delimiter = max(found, key=lambda d: found[d][0])
    if not (header_line := found[delimiter][1]):
        delimiter = "\t" if ".tsv" in path.name.lower() else ","
    return name_cells(_rows(text, path, delimiter), header_line, path, known, any_header, delimiter)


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
        if best[1] and not is_header(cells, below):  # a row of data, below its header
            continue
        if hits > best[0]:
            best, best_line = (hits, 0), line
        elif any_header and not best_line and is_header(cells, below):
            titles_only = all(sum(map(bool, row)) < max(width, 2) for row in above)
            if titles_only and len(below[0]) == len(cells):
                best, best_line = (0, len(cells)), line
    return best, best_line


def name_cells(
    rows: Iterable[Line],
    header_line: int,
    path: Path,
    known: Collection[str],
    any_header: bool,
    delimiter: str = ",",
) -> list[Row]:
    """The rows below the header, each with its place and its cells by name."""
    if not header_line and not any_header:
        raise InputError(f"{path} has no header with columns such as {first_few(sorted(known), 4)}")
    if not header_line:
        return _headless(list(rows), path)
    rows = [(line, cells) for line, cells in rows if line >= header_line]
    written = [column_key(cell) for cell in rows[0][1]]
    has_index = any_header and len(written) > 1 and not written[0]
    header = [INDEX, *written[1:]] if has_index else written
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


def _rows(text: str, path: Path, delimiter: str, strict: bool = True) -> Iterator[Line]:
    """Unless it is `strict`, the rows end at a fault: the delimiter may not be the file's."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a cell is far over the limit on length" if "limit" in str(error) else "bad quoting"
        if strict:
            raise InputError(f"{path}, line {line}: {cause} ({error})") from error


def _headless(rows: Sequence[Line], path: Path) -> list[Row]:
    filled = [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]
    if filled and (names := _numbered_names([row for _, row in filled])):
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
    return [(f"line {line}", {NO_NAME: cells[0] if cells else ""}) for line, cells in rows]


def could_be_name(cell: str) -> bool:
    """A few words that make no sentence."""
    return len(cell.split()) <= 4 and bool(_NAME.fullmatch(cell.strip()))


def is_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of several cells names the columns of the rows `below` it."""
    cells = [cell.strip() for cell in first]
    while cells and not cells[-1]:
        cells.pop()
    if len(cells) < 2 or not below:
        return False
    names = cells if cells[0] else cells[1:]
    if names == [str(number) for number in range(len(names))]:  # pandas, given no names
        return True
    if not all(could_be_name(name) for name in names):
        return False
    # "s1" above "s2" is a value, not a name.
    return not any(
        _shape(cell) == _shape(other)
        for row in below
        for cell, other in zip(cells, row, strict=False)
        if cell
    )


def is_lone_header(first: str) -> bool:
    """Whether the first cell of a single column is beyond doubt a name, and not a short report."""
    if first.strip() == "0":  # pandas, given no name
        return True
    if not could_be_name(first) or _REPORT_WORDS.search(first):
        return False
    return "_" in first.strip(" _") or role(first) not in (None, "prompt", "aside")


def may_be_lone_header(cells: Sequence[str]) -> bool:
    """Whether the first cell is unlike the reports below it, so that it may be either."""
    if len(cells) < 2 or not could_be_name(cells[0]) or cells[0] in cells[1:]:
        return False
    if _REPORT_WORDS.search(cells[0]):
        return False
    below = [cell for cell in cells[1:200] if cell.strip()]
    return sum(map(could_be_name, below)) < len(below) / 10


def _numbered_names(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Names for a table with no header, if ids show that it is not one column of unquoted text."""
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        for column in zip(*rows, strict=True):
            if all(_ID.fullmatch(cell.strip()) for cell in column):
                return [f"column_{number}" for number in range(1, len(rows[0]) + 1)]
    return None


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def read_sheet(path: Path) -> list[Line]:
    """The cells, as text, of the one sheet that holds any."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = {}
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers state a wrong size
                sheets[sheet.title] = list(sheet.iter_rows(values_only=True))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or one_line(error)}") from error
    except Exception as error:  # a damaged file fails in the zip, XML or workbook layer
        raise InputError(f"{path} is not an Excel workbook: {one_line(error)}") from error
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets ({first_few(filled)}); save one on its own")
    rows = sheets[filled[0]] if filled else []
    width = max(map(len, rows), default=0)
    return [
        (line, ["" if v is None else unescape(str(v)) for v in row] + [""] * (width - len(row)))
        for line, row in enumerate(rows, 1)
    ]
