"""An ablation's table, in its paper's layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from leaderboards.columns import all_columns, heading
from leaderboards.published import SOURCES, published
from leaderboards.rows import Row, against, dataset_title, folds_notes
from leaderboards.tables.marks import mark_notes, marked, verdict_notes
from leaderboards.tables.table import Cell, Table, interval_text, number_cell, score_cell
from metrics.core.estimate import Verdict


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
