"""An ablation study's table, in its paper's layout."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from leaderboards.published import SOURCES, published
from leaderboards.rows import COLLAPSED_NOTE, Row, dataset_title
from leaderboards.tables.table import Cell, Table, metric_title, number_cell, score_cell


@dataclass(frozen=True)
class Variant:
    """One row of a study."""

    name: str
    method: str
    set: dict[str, Any] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    """Settings that must be true before this row's changes, or it has nothing to drop."""
    has: list[str] = field(default_factory=list)
    """The study's `columns` to tick."""
    published: str = ""
    reference: bool = False
    """The row that the others are tested against."""


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    rows: list[Variant]
    metrics: list[str] = field(
        default_factory=lambda: ["bleu_4", "rouge_l", "cider", "ce_f1_macro"]
    )
    columns: list[str] = field(default_factory=list)
    paper: str = ""
    table: int = 0


def ablation_table(study: Study, results: Sequence[Row | str]) -> Table:
    """`results` has a row for each of the study's, or in a word or two why there is none."""
    pairs = list(zip(study.rows, results, strict=True))
    done = [result for result in results if isinstance(result, Row)]
    record = done[0].first
    reference = next((r for v, r in pairs if v.reference and isinstance(r, Row)), None)
    quotes = [
        published(study.paper, study.table, record.dataset["name"], v.published) for v, _ in pairs
    ]
    quoted = {metric for values in quotes for metric in values}

    columns = ["Setting", *study.columns, "Seeds"]
    for metric in study.metrics:
        columns += [
            metric_title(metric),
            *[f"{metric_title(metric)} (quoted)"] * (metric in quoted),
        ]
    rows = []
    for (variant, result), quote in zip(pairs, quotes, strict=True):
        row = result if isinstance(result, Row) else None
        name = f"{variant.name}: {result}" if row is None else variant.name + " †" * row.collapsed
        cells = [Cell(name), *(Cell("✓" * (column in variant.has)) for column in study.columns)]
        cells.append(number_cell(len(row.records) if row else None, "d"))
        for metric in study.metrics:
            differs = row and reference and row.against(reference, metric)
            cells.append(score_cell(row, metric, "*" * bool(differs)) if row else number_cell(None))
            cells += [number_cell(quote.get(metric))] * (metric in quoted)
        cells.append(number_cell(row.distinct_reports if row else None, ".0f"))
        rows.append(cells)

    notes = [f"Mean ± SD over seeds, at preset {record.preset}."]
    if reference is not None:
        name = next(variant.name for variant, result in pairs if result is reference)
        notes.append(
            f"* Differs from {name} by a paired 95% interval (BLEU-4, METEOR, ROUGE-L, CIDEr and "
            "F1 only). With one seed the interval leaves out the spread between trainings."
        )
    if any(row.collapsed for row in done):
        notes.append(COLLAPSED_NOTE)
    if quoted:
        notes.append(f"Quoted from {SOURCES[study.paper]}, Table {study.table}; not measured here.")
    notes.append(f"Signature: {record.signature}")
    return Table(
        f"{study.title}: {dataset_title(record.dataset)}", [*columns, "Distinct"], rows, notes
    )
