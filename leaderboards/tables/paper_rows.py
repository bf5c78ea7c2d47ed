"""Finding the rows that a paper's table names. Measured rows must be comparable."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leaderboards.published import SOURCES, published
from leaderboards.record import Record
from leaderboards.rows import Row, dataset_title, label, make_boards, make_rows
from leaderboards.tables.paper_spec import RowSpec
from metrics.base.errors import InputError, first_few, unknown

_RESULT_TABLES = (1, 2)
"""In both papers, the text and the clinical scores of whole methods. Later ones are ablations."""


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
