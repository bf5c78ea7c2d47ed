"""An ablation's table, in its paper's layout, and the plan from which it can be rebuilt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from leaderboards.published import SOURCES, published
from leaderboards.record import FORMAT_VERSION, Record
from leaderboards.rows import (
    Row,
    against,
    all_columns,
    dataset_title,
    folds_notes,
    heading,
    separate_columns,
)
from leaderboards.tables.table import (
    Cell,
    Table,
    interval_text,
    mark_notes,
    marked,
    number_cell,
    score_cell,
    verdict_notes,
)
from metrics.base.errors import InputError
from metrics.core.estimate import Verdict

PATTERN = "ablation-*.json"


@dataclass(frozen=True)
class Variant:
    """One row of an ablation."""

    name: str
    method: str = ""
    set: dict[str, Any] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    """Settings that must be true before this row's changes, or it has nothing to drop."""
    has: list[str] = field(default_factory=list)
    """The ablation's `columns` to tick."""
    published: str = ""
    reference: bool = False
    """The row that the others are tested against."""


@dataclass(frozen=True)
class Ablation:
    name: str
    title: str
    rows: list[Variant]
    metrics: list[str] = field(
        default_factory=lambda: ["bleu_4", "rouge_l", "cider", "ce_f1_macro"]
    )
    columns: list[str] = field(default_factory=list)
    paper: str = ""
    table: int = 0


def ablation_table(
    ablation: Ablation, results: Sequence[Row | str], settings: Mapping[str, Any] | None = None
) -> Table:
    """`results` has a row for each of the ablation's, or in a word or two why there is none.
    `settings` are those that the user changed for all rows."""
    pairs = [
        (variant, replace(result, label=variant.name) if isinstance(result, Row) else result)
        for variant, result in zip(ablation.rows, results, strict=True)
    ]
    done = [result for _, result in pairs if isinstance(result, Row)]
    record = done[0].first
    reference = next((r for v, r in pairs if v.reference and isinstance(r, Row)), None)
    tests = against(done, reference, ablation.metrics) if reference else {}
    tested = {metric for (_, metric), verdict in tests.items() if verdict.sign is not None}
    quotes = [
        {}  # the papers' figures are for the test split
        if record.dataset.folds
        else published(ablation.paper, ablation.table, record.dataset.name, v.published)
        for v, _ in pairs
    ]
    quoted = {metric for values in quotes for metric in values}

    columns = ["Setting", *ablation.columns, "Seeds"]
    known = all_columns(each for row in done for each in row.records)
    for metric in ablation.metrics:
        columns.append(heading(known, metric))
        if metric in quoted:
            columns.append(f"{heading(known, metric)} (quoted)")
        if metric in tested:
            columns.append(f"{heading(known, metric)} difference")
    rows = []
    for (variant, result), quote in zip(pairs, quotes, strict=True):
        row = result if isinstance(result, Row) else None
        name = marked(row) if row else f"{variant.name}: {result}"
        cells = [Cell(name), *(Cell("✓" if c in variant.has else "") for c in ablation.columns)]
        cells.append(number_cell(len(row.records) if row else None, "d"))
        for metric in ablation.metrics:
            verdict = tests.get((variant.name, metric))
            mark = "*" if verdict and verdict.sign else ""
            cells.append(score_cell(row, metric, mark) if row else number_cell(None))
            if metric in quoted:
                cells.append(number_cell(quote.get(metric)))
            if metric in tested:
                cells.append(_difference(verdict))
        cells.append(number_cell(row.distinct_reports if row else None, ".0f"))
        rows.append(cells)

    notes = [f"Mean ± SD over seeds, at preset {record.preset}.", *folds_notes(record.dataset)]
    if settings:
        notes.append(f"With {', '.join(f'{key}={value}' for key, value in settings.items())}.")
    if reference and tested:
        notes.append(
            f"A difference is the row minus {reference.label}, with its 95% interval. "
            "* It is significant."
        )
    notes += verdict_notes(tests, done, lambda metric: heading(known, metric))
    notes += mark_notes(done)
    if quoted:
        notes.append(
            f"Quoted from {SOURCES[ablation.paper]}, Table {ablation.table}; not measured here."
        )
    notes.append(f"Signature: {record.signature}")
    return Table(
        f"{ablation.title}: {dataset_title(record.dataset)}", [*columns, "Distinct"], rows, notes
    )


def _difference(verdict: Verdict | None) -> Cell:
    if verdict is None or verdict.sign is None:
        return Cell("")
    ends = interval_text(verdict.low, verdict.high)
    return Cell(f"{verdict.difference:+z.3f} {ends}", verdict.difference)


@dataclass(frozen=True)
class Runs:
    experiment: str
    seeds: list[int | None]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`ablation-NAME.json`: which records fill an ablation's rows."""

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
