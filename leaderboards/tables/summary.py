"""Tables for one system's scores, and for the differences between systems."""

from collections.abc import Mapping, Sequence
from typing import Any

from leaderboards.record import DatasetInfo
from leaderboards.rows import dataset_title
from leaderboards.tables.table import Cell, Table, interval_text, number_cell
from metrics.core.scores import Difference, Scores
from metrics.scorer import CORRECTED_APART

_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "roc_auc": "ROC-AUC"}


def score_tables(scores: Scores, dataset: Mapping[str, Any]) -> list[Table]:
    rows = [
        [Cell(name), number_cell(score.value, ".6f"), Cell(interval_text(score.low, score.high))]
        for name, score in scores.metrics.items()
    ]
    notes = [
        f"{scores.samples:,} reports, {scores.distinct_reports:,} distinct.",
        f"Signature: {scores.signature}",
    ]
    tables = [
        Table(
            f"Against {dataset_title(DatasetInfo(**dataset))}",
            ["Metric", "Value", "95%"],
            rows,
            notes,
        )
    ]
    if scores.per_label:
        rows = [
            [
                Cell(label),
                number_cell(values["support"], "d"),
                *(number_cell(values[r]) for r in _RATES),
            ]
            for label, values in scores.per_label.items()
        ]
        tables.append(Table("By label", ["Label", "Positives", *_RATES.values()], rows))
    return tables


def difference_cells(row: Difference) -> list[Cell]:
    return [
        Cell(row.system),
        Cell(row.metric),
        number_cell(row.baseline_value),
        number_cell(row.system_value),
        number_cell(row.difference, "+z.3f"),
        Cell(interval_text(row.low, row.high)),
        number_cell(row.p, ".4f"),
        number_cell(row.p_holm, ".4f"),
    ]


def holm_note(differences: Sequence[Difference], kind: str) -> str:
    apart = sum(row.metric == CORRECTED_APART for row in differences)
    if apart in (0, len(differences)):
        return f"Holm's correction covers all {len(differences)} {kind}."
    return (
        f"Holm's correction covers two families of {kind}, each by itself: the {apart} of "
        f"{CORRECTED_APART} (F1 findings), and the other {len(differences) - apart}."
    )


def difference_table(
    baseline: str, differences: Sequence[Difference], signature: str, dataset: Mapping[str, Any]
) -> Table:
    rows = [difference_cells(row) for row in differences]
    columns = ["System", "Metric", "Baseline", "Value", "Difference", "95%", "p", "Holm p"]
    notes = [
        f"p is from a paired permutation test. {holm_note(differences, 'rows')}",
        f"Signature: {signature}",
    ]
    return Table(
        f"Compared with {baseline}, on {dataset_title(DatasetInfo(**dataset))}",
        columns,
        rows,
        notes,
    )
