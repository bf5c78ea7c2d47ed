"""What the user asks of a paper's table, from a TOML file or flags, and the rows that it names."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from leaderboards.published import SOURCES, published
from leaderboards.record import Record
from leaderboards.rows import Row, dataset_title, label, make_boards, make_rows
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.files import read_toml
from metrics.base.storage import convert

_QUOTED = "quoted:"
_OUTSIDE_BRACKETS = r"(?![^()]*\))"
_RESULT_TABLES = (1, 2)
"""In both papers, the text and the clinical scores of whole methods. Later ones are ablations."""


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
    content = read_toml(path)
    try:
        _refuse_other_keys(content, TableSpec)
        if isinstance(content.get("records"), str):
            content["records"] = [content["records"]]
        if isinstance(rows := content.get("rows"), list):
            content["rows"] = [vars(parse_row(r)) if isinstance(r, str) else r for r in rows]
            for row in content["rows"]:
                _refuse_other_keys(row, RowSpec)
        spec = convert(content, TableSpec, "a value is wrong")
    except InputError as error:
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


@dataclass(frozen=True)
class Quote:
    name: str
    values: dict[str, float]
    source: str


def measured_rows(records: Iterable[Record], wanted: Sequence[str], board: str) -> list[Row]:
    """The rows labelled `wanted`, from the one leaderboard that has them all; by default, all."""
    groups = defaultdict(list)
    for record in records:
        groups[f"{dataset_title(record.dataset)}|{record.signature}"].append(record)
    boards = {key: make_rows(own) for key, own in groups.items() if board in key}
    if not boards:
        raise InputError(f"no leaderboard's title or signature has {board!r} in it")
    found = {key: [_matching(rows, name) for name in wanted] for key, rows in boards.items()}
    for place, name in enumerate(wanted):
        if not any(each[place] for each in found.values()):
            raise unknown("row", name, {row.label for rows in boards.values() for row in rows})
    whole = [key for key, each in found.items() if all(each)]
    if not whole:
        used = [key for key, each in found.items() if any(each)]
        where = "; ".join(
            f"{first_few([n for n, rows in zip(wanted, found[key], strict=True) if rows])} "
            f"with {_differences(key, used)}"
            for key in used
        )
        raise InputError(
            f"these rows have different signatures, so they cannot share a table: {where}"
        )
    if len(whole) > 1:
        choices = "; ".join(_differences(key, whole) for key in whole)
        raise InputError(
            f"the records have {len(whole)} different signatures; choose one with --board and "
            f"a part of it: {choices}"
        )
    if not wanted:
        order = [row.label for row in make_boards(groups[whole[0]])[0].rows]
        return sorted(boards[whole[0]], key=lambda row: order.index(row.label))
    for name, rows in zip(wanted, found[whole[0]], strict=True):
        if len(rows) > 1:
            raise InputError(f"{name!r} could be any of {first_few([r.label for r in rows], 6)}")
    return [rows[0] for rows in found[whole[0]]]


def _matching(rows: Sequence[Row], name: str) -> list[Row]:
    exact = [row for row in rows if row.label == name]
    return exact or [row for row in rows if label(row.first) == name]


def _differences(key: str, keys: Sequence[str]) -> str:
    shared = set.intersection(*(set(other.split("|")) for other in keys))
    return " ".join(part for part in key.split("|") if part not in shared) or "no further part"


def check_one_signature(rows: Sequence[Row], metric: str) -> None:
    """A column never mixes two versions or settings of its metric."""
    signed = {
        record.columns[metric].signature: row.label
        for row in rows
        for record in row.records
        if record.value(metric) is not None
    }
    if len(signed) > 1:
        listed = " and ".join(f"{name} ({signature})" for signature, name in signed.items())
        raise InputError(
            f"{metric} has different signatures in {listed}; score them alike with `evaluate`"
        )


def quote(spec: RowSpec, dataset: str) -> Quote:
    if spec.values:
        return Quote(spec.name, spec.values, spec.source)
    paper, _, method = spec.quoted.rpartition(":")
    if paper and paper not in SOURCES:
        raise unknown("paper", paper, SOURCES)
    # A method's own paper comes first.
    for each in [paper] if paper else sorted(SOURCES, key=lambda name: name != method):
        tables = [published(each, number, dataset, method) for number in _RESULT_TABLES]
        if values := {name: value for table in tables for name, value in table.items()}:
            return Quote(spec.name or method, values, SOURCES[each])
    raise InputError(
        f"no figures of {spec.quoted!r} on {dataset} are packaged; "
        "give your own with values and source in a TOML file"
    )
