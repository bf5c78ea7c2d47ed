"""What the user asks of a paper's table, from a TOML file or from flags."""

import math
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, unknown
from metrics.base.files import read_text
from metrics.base.typed import convert

_QUOTED = "quoted:"
_OUTSIDE_BRACKETS = r"(?![^()]*\))"


@dataclass(frozen=True)
class RowSpec:
    """A measured row has a `method`; a quoted one has `quoted`, or else `values` and `source`."""

    method: str = ""
    """As the leaderboard labels it."""
    name: str = ""
    quoted: str = ""
    """METHOD or PAPER:METHOD, among the packaged figures."""
    values: dict[str, float] = field(default_factory=dict)
    source: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.method, self.quoted, self.values))) != 1:
            raise InputError("a row needs exactly one of method, quoted and values")
        if self.values and not (self.name.strip() and self.source.strip()):
            raise InputError("a row with values needs a name, and the source that they are from")
        if not all(map(math.isfinite, self.values.values())):
            raise InputError(f"the values of {self.name} must be finite numbers")


@dataclass(frozen=True)
class TableSpec:
    records: list[str] = field(default_factory=list)
    rows: list[RowSpec] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)
    reference: str = ""
    board: str = ""
    """Part of a title or signature, where the rows stand on several leaderboards."""
    caption: str = ""
    label: str = "tab:results"
    digits: int = 3
    wide: bool | None = None
    """Whether it spans both columns of the page; by default, if it needs to."""

    def __post_init__(self) -> None:
        if not 1 <= self.digits <= 6:
            raise InputError(f"digits must be from 1 to 6, not {self.digits}")
        if not re.fullmatch(r"[\w:.-]+", self.label, re.ASCII):
            raise InputError(f"a LaTeX label takes letters, digits and :._-, not {self.label!r}")


def read_spec(path: Path) -> TableSpec:
    """Its `records` are relative to the file."""
    text = read_text(path)
    try:
        content = tomllib.loads(text)
        _refuse_other_keys(content, TableSpec)
        if isinstance(content.get("records"), str):
            content["records"] = [content["records"]]
        if isinstance(rows := content.get("rows"), list):
            content["rows"] = [vars(parse_row(r)) if isinstance(r, str) else r for r in rows]
            for row in content["rows"]:
                _refuse_other_keys(row, RowSpec)
        spec = convert(content, TableSpec, "a value is wrong")
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from error
    return replace(spec, records=[str(path.parent / Path(p).expanduser()) for p in spec.records])


def parse_row(text: str) -> RowSpec:
    """METHOD or quoted:METHOD, with =NAME after it to rename it."""
    method, *name = (part.strip() for part in re.split(f"={_OUTSIDE_BRACKETS}", text, maxsplit=1))
    if method.startswith(_QUOTED):
        return RowSpec(quoted=method.removeprefix(_QUOTED), name="".join(name))
    return RowSpec(method, "".join(name))


def split_rows(text: str) -> list[str]:
    """At the commas, other than those in a label such as `dcl (a=1, b=2)`."""
    return list(filter(str.strip, re.split(f",{_OUTSIDE_BRACKETS}", text)))


def _refuse_other_keys(table: Any, kind: type) -> None:
    known = [item.name for item in fields(kind)]
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            if kind is RowSpec and key in [item.name for item in fields(TableSpec)]:
                raise InputError(f"{key} is for the whole table, so put it above the first row")
            raise unknown("key", key, known)
