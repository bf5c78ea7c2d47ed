"""What the page's scripts read. Every interval is worked out here, so the page cannot disagree
with the tables."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from leaderboards.render.page import scores
from leaderboards.render.plots import TRAINING_CURVES, finding
from leaderboards.rows import Board, Row, against
from leaderboards.tables.columns import shown_metrics
from leaderboards.tables.slices import pooled_slices
from leaderboards.tables.table import chart_name, one_seed_note
from metrics.clinical.errors import KINDS, FindingError
from metrics.clinical.labels import LABELS

_CHOSEN = 4
"""How many rows the charts start with."""


@dataclass(frozen=True)
class Report:
    text: str
    findings: tuple[str, ...]
    """As they were scored."""
    phrases: tuple[tuple[int, int], ...]
    """Where it states a finding."""


@dataclass(frozen=True)
class Reading:
    """One row's report on one study."""

    report: Report
    scores: list[float | None]
    """In the order of `Cases.metrics`."""
    errors: list[FindingError]


@dataclass(frozen=True)
class Case:
    id: str
    pictures: list[bytes]
    """JPEG."""
    reference: Report
    readings: list[Reading]
    """In the order of `Cases.rows`."""


@dataclass(frozen=True)
class Cases:
    """The case browser's studies: the only reports and images that a page can hold."""

    rows: list[str]
    """The labels of the board's rows whose predictions were at hand."""
    metrics: list[str]
    studies: list[Case]
    notes: list[str]


def packed(cases: Cases) -> dict[str, Any]:
    """For the page's script. Reports and errors repeat a lot, so each is stored once."""
    reports: dict[Report, int] = {}
    errors: dict[FindingError, int] = {}
    studies = [
        {
            "id": case.id,
            "pictures": [base64.b64encode(picture).decode() for picture in case.pictures],
            "reference": reports.setdefault(case.reference, len(reports)),
            "reports": [reports.setdefault(each.report, len(reports)) for each in case.readings],
            "errors": [
                [errors.setdefault(error, len(errors)) for error in each.errors]
                for each in case.readings
            ],
            "scores": [
                [None if score is None else round(score, 4) for score in each.scores]
                for each in case.readings
            ],
        }
        for case in cases.studies
    ]
    return {
        "rows": cases.rows,
        "kinds": KINDS,
        "studies": studies,
        "reports": list(map(asdict, reports)),
        "errors": list(map(asdict, errors)),
    }


@dataclass(frozen=True)
class Part:
    """One slice, or with `minus`, the gap from it to another."""

    by: str
    name: str
    samples: int
    minus: str | None = None


def board_data(board: Board, key: str, cases: Cases | None) -> dict[str, Any]:
    """Lists follow the order of `metrics`, `labels` and `rows`."""
    metrics = shown_metrics(board)
    support = {k: v["support"] for row in board.rows for k, v in row.first.per_label.items()}
    labels = [label for label in LABELS if label in support]
    tested = [name for name in metrics if name in board.ranked_metrics]
    divisions = _divisions(board)
    return {
        "key": key,
        "rankBy": metrics.index(board.rank_by),
        "metrics": [_metric(board, name) for name in metrics],
        "labels": [{"name": label, "support": support[label]} for label in labels],
        "divisions": [{"by": by, "parts": list(map(asdict, own))} for by, own in divisions.items()],
        "rows": [
            _row(row, metrics, labels) | {"slices": _slices(row, tested, divisions)}
            for row in board.rows
        ],
        "differences": [
            [_differences(row, other, metrics) for other in board.rows[:place]]
            for place, row in enumerate(board.rows)
        ],
        "chosen": _chosen(board),
        "cases": cases and packed(cases) | {"metrics": [_metric(board, m) for m in cases.metrics]},
    }


def _metric(board: Board, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "title": board.heading(name),
        "direction": board.direction(name),
        "headline": name in board.headline or name == board.rank_by,
    }


def _row(row: Row, metrics: list[str], labels: list[str]) -> dict[str, Any]:
    return {
        "label": chart_name(row),
        "constant": row.is_constant,
        "file": row.is_file,
        "oneSeed": one_seed_note([row]) if row.is_trained and len(row.records) == 1 else None,
        "scores": [_named(("mean", "low", "high", "gain"), _score(row, m)) for m in metrics],
        "findings": [_finding(row, label) for label in labels],
        "histories": [
            {"curves": _history(record.history), "chosen": epoch}
            for record, epoch in zip(row.records, row.epochs, strict=True)
            if record.history
        ],
    }


def _score(row: Row, metric: str) -> tuple[float | None, ...]:
    return row.mean(metric), *row.interval(metric), row.gain(metric)


def _finding(row: Row, label: str) -> dict[str, Any] | None:
    if (found := finding(row, label)) is None:
        return None
    values = (found.f1, found.precision, found.recall, found.report_auc, found.probability_auc)
    curve = found.curve and zip(found.curve["fpr"], found.curve["tpr"], strict=False)
    return _named(("f1", "precision", "recall", "reportAuc", "probabilityAuc"), values) | {
        "point": found.point and _rounded(found.point, 4),
        "curve": curve and [_rounded(point, 4) for point in curve],
    }


def _divisions(board: Board) -> dict[str, list[Part]]:
    """For each way to divide the studies, its slices and then their gaps."""
    found: dict[str, dict[Part, None]] = defaultdict(dict)
    for each in (each for row in board.rows for each in row.first.slices):
        for minus in (None, *each.gaps):
            found[each.by][Part(each.by, each.name, each.samples, minus)] = None
    return {by: sorted(own, key=lambda part: part.minus is not None) for by, own in found.items()}


def _slices(row: Row, metrics: list[str], divisions: dict[str, list[Part]]) -> list[Any] | None:
    """At [division][headline metric][part], a value and the ends of its interval."""
    pooled = {
        Part(each["by"], each["name"], each["samples"], minus): found
        for each in pooled_slices(row)
        for minus, found in [(None, each["metrics"]), *each["gaps"].items()]
    }

    def estimate(part: Part, metric: str) -> list[float | None]:
        return _rounded(map(pooled.get(part, {}).get(metric, {}).get, ("value", "low", "high")), 5)

    if not pooled:
        return None
    return [
        [[estimate(part, metric) for part in parts] for metric in metrics]
        for parts in divisions.values()
    ]


def _history(epochs: list[dict[str, int | float]]) -> dict[str, list[float | None]]:
    return {
        title: _rounded((epoch.get(name) for epoch in epochs), 4)
        for name, title in TRAINING_CURVES.items()
        if any(name in epoch for epoch in epochs)
    }


def _differences(row: Row, other: Row, metrics: list[str]) -> list[list[float | None] | None]:
    """For each metric that can be tested, the ends of the interval of `row` minus `other`, its
    corrected p-value, the detectable difference, and the sign if it is significant."""
    tests = against([row], other, metrics)
    return [
        _rounded((found.low, found.high, found.p_holm, found.detectable, found.sign), 5)
        if (found := tests.get((row.label, metric))) and found.sign is not None
        else None
        for metric in metrics
    ]


def _chosen(board: Board) -> list[int]:
    """The leading methods, and the one that finds the most disease."""
    leaders = [rows[0] for rows in scores.methods(board)]
    finder = max(board.rows, key=lambda row: row.mean("ce13_f1_micro") or 0)
    labels = list(dict.fromkeys(row.label for row in [finder, *leaders, *board.rows]))
    return [place for place, row in enumerate(board.rows) if row.label in labels[:_CHOSEN]]


def _named(names: Iterable[str], values: Iterable[float | None]) -> dict[str, Any]:
    return dict(zip(names, _rounded(values), strict=True))


def _rounded(values: Iterable[float | None], digits: int = 7) -> list[float | None]:
    """To significant digits, so that a tiny end of an interval keeps its sign."""
    return [None if v is None or not math.isfinite(v) else float(f"{v:.{digits}g}") for v in values]
