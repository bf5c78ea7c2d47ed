"""What the page's scripts read. Every interval is worked out here, so the page cannot disagree
with the tables."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from leaderboards.render.findings import finding
from leaderboards.render.page import glossary, scores, slices
from leaderboards.render.page.cases import Cases, packed
from leaderboards.render.plots import TRAINING_CURVES
from leaderboards.rows import Board, Row
from leaderboards.tables import ranking
from leaderboards.tables.marks import chart_name
from metrics.clinical.labels import LABELS

_CHOSEN = 4
"""How many rows the charts start with."""


def board_data(board: Board, key: str, cases: Cases | None) -> dict[str, Any]:
    """Lists follow the order of `metrics`, `labels` and `rows`."""
    metrics = glossary.shown_metrics(board)
    support = {k: v["support"] for row in board.rows for k, v in row.first.per_label.items()}
    labels = [label for label in LABELS if label in support]
    divisions = slices.divisions(board)
    return {
        "key": key,
        "rankBy": metrics.index(board.rank_by),
        "metrics": [_metric(board, name) for name in metrics],
        "labels": [{"name": label, "support": support[label]} for label in labels],
        "divisions": [{"by": by, "parts": list(map(asdict, own))} for by, own in divisions.items()],
        "rows": [
            _row(row, metrics, labels) | {"slices": _slices(board, row, divisions)}
            for row in board.rows
        ],
        "differences": [_differences(board, name) for name in metrics],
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
        "seeds": len(row.records),
        "scores": [_named(("mean", "low", "high", "gain"), _score(row, m)) for m in metrics],
        "findings": [_finding(row, label) for label in labels],
        "histories": [_history(r.history) for r in row.records if r.history],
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


def _slices(board: Board, row: Row, divisions: dict[str, list[slices.Part]]) -> list[Any] | None:
    """At [division][headline metric][part], a value and the ends of its interval."""
    if not all(record.slices for record in row.records):
        return None
    return [
        [
            [_rounded(slices.estimate(row, part, metric), 5) for part in parts]
            for metric in ranking.ranked_metrics(board)
        ]
        for parts in divisions.values()
    ]


def _history(epochs: list[dict[str, int | float]]) -> dict[str, list[float | None]]:
    return {
        title: _rounded((epoch.get(name) for epoch in epochs), 4)
        for name, title in TRAINING_CURVES.items()
        if any(name in epoch for epoch in epochs)
    }


def _differences(board: Board, metric: str) -> list[list[list[float | None]]] | None:
    """At [a][b], for each b < a, the paired interval of row a minus row b."""
    if all(row.resampled(metric) is None for row in board.rows):
        return None
    return [
        [_rounded(row.difference_interval(other, metric)) for other in board.rows[:place]]
        for place, row in enumerate(board.rows)
    ]


def _chosen(board: Board) -> list[int]:
    """The leading methods, and the one that finds the most disease."""
    leaders = [rows[0] for rows in scores.methods(board)]
    finder = max(leaders, key=lambda row: row.mean("ce13_f1_micro") or 0)
    labels = list(dict.fromkeys(row.label for row in [finder, *leaders, *board.rows]))
    return [place for place, row in enumerate(board.rows) if row.label in labels[:_CHOSEN]]


def _named(names: Iterable[str], values: Iterable[float | None]) -> dict[str, Any]:
    return dict(zip(names, _rounded(values), strict=True))


def _rounded(values: Iterable[float | None], digits: int = 7) -> list[float | None]:
    """To significant digits, so that a tiny end of an interval keeps its sign."""
    return [None if v is None or not math.isfinite(v) else float(f"{v:.{digits}g}") for v in values]
