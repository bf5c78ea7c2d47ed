"""`ablation-NAME.json`: which records fill an ablation's rows, so that its table can be rebuilt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leaderboards.columns import separate_columns
from leaderboards.record import FORMAT_VERSION, Record
from leaderboards.rows import Row
from leaderboards.tables.ablation import Ablation, ablation_table
from leaderboards.tables.table import Table
from metrics.base.errors import InputError

PATTERN = "ablation-*.json"


@dataclass(frozen=True)
class Runs:
    experiment: str
    seeds: list[int | None]


@dataclass(frozen=True, kw_only=True)
class Plan:
    format_version: int = FORMAT_VERSION
    study: Ablation
    results: list[Runs | str]
    """For each row, its runs, or why it has none."""
    signature: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that the user changed for all rows."""
    conditions: str
    """A digest of the data, preset, settings and scoring, under which a new table replaces it."""

    def __post_init__(self) -> None:
        if len(self.results) != len(self.study.rows):
            raise ValueError("it does not have one result for each row")

    @property
    def experiments(self) -> set[str]:
        return {runs.experiment for runs in self.results if isinstance(runs, Runs)}

    def replaces(self, other: "Plan") -> bool:
        return self.conditions == other.conditions


def make_plan(
    ablation: Ablation, results: Sequence[Row | str], settings: Mapping[str, Any], conditions: str
) -> Plan:
    rows = [
        row if isinstance(row, str) else Runs(row.first.experiment, [r.seed for r in row.records])
        for row in results
    ]
    signature = next(row.first.signature for row in results if isinstance(row, Row))
    return Plan(
        study=ablation,
        results=rows,
        signature=signature,
        settings=dict(settings),
        conditions=conditions,
    )


def planned_table(plan: Plan, path: Path, records: Iterable[Record]) -> Table:
    """`path` is where the plan was read from."""
    own = [record for record in records if record.experiment in plan.experiments]
    here = path.resolve().parent.as_posix()
    own = [record for record in own if here.endswith(record.origin or "")] or own
    own = separate_columns([record for record in own if record.signature == plan.signature])
    known = {(record.experiment, record.seed): record for record in own}

    def result(name: str, runs: Runs | str) -> Row | str:
        if isinstance(runs, str):
            return runs
        keys = [(runs.experiment, seed) for seed in runs.seeds]
        found = tuple(known[key] for key in keys if key in known)
        return Row(name, found) if found else "no record"

    results = [result(v.name, runs) for v, runs in zip(plan.study.rows, plan.results, strict=True)]
    if not any(isinstance(row, Row) for row in results):
        raise InputError(f"none of the records that {path} names is here; delete it or add them")
    return ablation_table(plan.study, results, plan.settings)
