"""An ablation's table, in its paper's layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from leaderboards.columns import all_columns, heading
from leaderboards.published import SOURCES, published
from leaderboards.rows import Row, dataset_title, folds_notes
from leaderboards.tables.marks import mark_notes, marked
from leaderboards.tables.table import Cell, Table, number_cell, score_cell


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
    pairs = list(zip(ablation.rows, results, strict=True))
    done = [result for result in results if isinstance(result, Row)]
    record = done[0].first
    reference = next((r for v, r in pairs if v.reference and isinstance(r, Row)), None)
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
    rows = []
    for (variant, result), quote in zip(pairs, quotes, strict=True):
        row = result if isinstance(result, Row) else None
        name = marked(row, variant.name) if row else f"{variant.name}: {result}"
        cells = [Cell(name), *(Cell("✓" if c in variant.has else "") for c in ablation.columns)]
        cells.append(number_cell(len(row.records) if row else None, "d"))
        for metric in ablation.metrics:
            differs = row and reference and row.against(reference, metric)
            cells.append(
                score_cell(row, metric, "*" if differs else "") if row else number_cell(None)
            )
            if metric in quoted:
                cells.append(number_cell(quote.get(metric)))
        cells.append(number_cell(row.distinct_reports if row else None, ".0f"))
        rows.append(cells)

    notes = [f"Mean ± SD over seeds, at preset {record.preset}.", *folds_notes(record.dataset)]
    if settings:
        notes.append(f"With {', '.join(f'{key}={value}' for key, value in settings.items())}.")
    if reference is not None:
        name = next(variant.name for variant, result in pairs if result is reference)
        notes.append(
            f"* Differs from {name} by a paired 95% interval (headline metrics only). "
            "With one seed the interval leaves out the spread between trainings."
        )
    notes += mark_notes(done)
    if quoted:
        notes.append(
            f"Quoted from {SOURCES[ablation.paper]}, Table {ablation.table}; not measured here."
        )
    notes.append(f"Signature: {record.signature}")
    return Table(
        f"{ablation.title}: {dataset_title(record.dataset)}", [*columns, "Distinct"], rows, notes
    )
