"""Whether a table's first row is a header, where none of its names is a known one."""

import re
from collections.abc import Sequence

from metrics.readers.names import INDEX, role

_NAME = re.compile(r"(?=.*[^\W\d])[\w#][\w ()/#@+.:-]{0,60}(?<![.:])")
_REPORT_WORDS = re.compile(r"\b(no|not|none|normal|abnormal|negative|stable|acute|see)\b", re.I)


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


def numbered_names(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Names for a table with no header, if ids show that it is not one column of unquoted text."""
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        for column in zip(*rows, strict=True):
            if all(re.fullmatch(r"\S*\d\S*", cell.strip()) for cell in column):
                return [f"column_{number}" for number in range(1, len(rows[0]) + 1)]
    return None


def with_index_name(header: list[str]) -> list[str]:
    return [INDEX, *header[1:]] if len(header) > 1 and not header[0] else header


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())
