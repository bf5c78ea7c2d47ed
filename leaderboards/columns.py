"""The columns of records that stand in one table. A column never mixes two versions of a metric."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from leaderboards.record import Record
from metrics.base.storage import digest
from metrics.core.scores import Column
from metrics.registry import default_columns

MARK = " #"
"""Stands between a column's name and the digest of a second signature for it."""


def all_columns(records: Iterable[Record]) -> dict[str, Column]:
    """The usual metrics in their own order, and then the others."""
    found = {name: column for record in records for name, column in record.columns.items()}
    return {name: found[name] for name in default_columns() | found if name in found}


def separate_columns(records: Sequence[Record]) -> list[Record]:
    """Where records made one score in different ways, the most common way keeps its name, and each
    other gets a column of its own."""
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for name, column in record.columns.items():
            if record.value(name) is not None:
                uses[name][column.signature] += 1
    usual = {name: max(sorted(counts), key=counts.__getitem__) for name, counts in uses.items()}
    return [_renamed(record, usual) for record in records]


def _renamed(record: Record, usual: dict[str, str]) -> Record:
    marks = {
        name: MARK + digest(column.signature)[:4]
        for name, column in record.columns.items()
        if record.value(name) is not None and column.signature != usual[name]
    }
    if not marks:
        return record

    def moved(values: dict[str, Any]) -> dict[str, Any]:
        return {name + marks.get(name, ""): value for name, value in values.items()}

    titled = {k: replace(c, title=c.title + marks.get(k, "")) for k, c in record.columns.items()}
    return replace(
        record,
        metrics=moved(record.metrics),
        shuffled=moved(record.shuffled),
        outputs=moved(titled),
        replicates=moved(record.replicates),
    )


def heading(columns: dict[str, Column], name: str) -> str:
    column = columns.get(name) or default_columns().get(name)
    if column is None:
        return name
    return column.title if column.higher_is_better else f"{column.title} ↓"
