"""A row's scores for one finding. There are two AUCs, and they are never mixed: every row has one
from its reports, and a method that also gives probabilities has one from those."""

from dataclasses import dataclass

from leaderboards.record import Curve, Record
from leaderboards.rows import Row


@dataclass(frozen=True)
class Finding:
    """Means over seeds, but for `curve`."""

    f1: float | None
    precision: float | None
    recall: float | None
    report_auc: float | None
    """The area under the line from (0, 0) through `point` to (1, 1)."""
    point: tuple[float, float] | None
    """The reports' false and true positive rates; None if the references have one class."""
    probability_auc: float | None
    curve: Curve | None
    """Of the first seed's probabilities."""


def finding(row: Row, label: str) -> Finding | None:
    """None if a seed was not scored on this label."""
    if not all(label in record.per_label for record in row.records):
        return None
    recall = row.average(lambda record: record.per_label[label]["recall"])
    area = row.average(lambda record: record.per_label[label]["roc_auc"])
    probability_auc = row.average(lambda r: c["auc"] if (c := _curve(r, label)) else None)
    return Finding(
        f1=row.average(lambda record: record.per_label[label]["f1"]),
        precision=row.average(lambda record: record.per_label[label]["precision"]),
        recall=recall,
        report_auc=area,
        # With one operating point, the area is the mean of sensitivity and specificity.
        point=None if area is None or recall is None else (1 + recall - 2 * area, recall),
        probability_auc=probability_auc,
        curve=None if probability_auc is None else _curve(row.first, label),
    )


def _curve(record: Record, label: str) -> Curve | None:
    if record.roc.get("source") != "probabilities":
        return None
    return record.roc.get("curves", {}).get(label)
