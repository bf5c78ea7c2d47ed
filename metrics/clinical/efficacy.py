"""Clinical efficacy: how well the labels of predictions agree with those of the references."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.clinical.labels import FIVE_LABELS, LABELS, POSITIVE, UNCERTAIN, Labels, present
from metrics.core.statistic import Floats, Statistic, ratio

FINDINGS_F1 = "ce13_f1_micro"
_SUBSETS = {"ce": LABELS, "ce5": FIVE_LABELS}
_CELLS = 4 * len(LABELS)
_RATES = ("precision", "recall", "f1")
_POINTS = 50


def clinical(
    predicted: Labels, reference: Labels, uncertain: int, covered: Sequence[str] = LABELS
) -> Statistic:
    """Columns: true positive, false positive, false negative and true negative for each label,
    then each subset's per-example precision, recall and F1, each followed by whether it is defined.
    Only `covered` labels count."""
    said, true = present(predicted, uncertain), present(reference, uncertain)
    cells = np.stack([said & true, said & ~true, ~said & true, ~said & ~true], axis=2)
    cells[:, [name not in covered for name in LABELS]] = False
    subsets = {
        prefix: [LABELS.index(name) for name in names if name in covered]
        for prefix, names in _SUBSETS.items()
    }
    examples = [
        column
        for subset in subsets.values()
        for rate in _rates(cells[:, subset].sum(1, dtype=np.float64)).values()
        for column in (np.nan_to_num(rate), np.isfinite(rate))
    ]
    rows = np.column_stack([cells.reshape(len(cells), _CELLS), *examples])
    return Statistic(rows, partial(_finish, subsets))


def _rates(cells: Floats) -> dict[str, Floats]:
    """NaN where there was nothing to get right or wrong. To miss every case is a precision of 0."""
    hits, invented, missed = cells[..., 0], cells[..., 1], cells[..., 2]
    f1 = ratio(2 * hits, 2 * hits + invented + missed, np.nan)
    return {
        "precision": np.where(np.isnan(f1), np.nan, ratio(hits, hits + invented)),
        "recall": ratio(hits, hits + missed, np.nan),
        "f1": f1,
    }


def macro(rates: Floats) -> Floats:
    """The mean over the last axis, which is the labels, of the rates that are defined."""
    return ratio(np.nansum(rates, -1), np.isfinite(rates).sum(-1), np.nan)


def _hard_auc(cells: Floats) -> Floats:
    """The area under a ROC curve with one operating point; NaN if the references have one class."""
    sensitivity = ratio(cells[..., 0], cells[..., 0] + cells[..., 2], np.nan)
    specificity = ratio(cells[..., 3], cells[..., 3] + cells[..., 1], np.nan)
    return (sensitivity + specificity) / 2


def _finish(subsets: dict[str, list[int]], total: Floats) -> dict[str, Floats]:
    cells = total[..., :_CELLS].reshape(*total.shape[:-1], len(LABELS), 4)
    examples = total[..., _CELLS:].reshape(*total.shape[:-1], len(subsets), len(_RATES), 2)
    values = {}
    for index, (prefix, subset) in enumerate(subsets.items()):
        pooled = cells[..., subset, :].sum(-2)
        values[f"{prefix}_accuracy"] = ratio(
            pooled[..., 0] + pooled[..., 3], pooled.sum(-1), np.nan
        )
        by_label, micro = _rates(cells[..., subset, :]), _rates(pooled)
        for column, rate in enumerate(_RATES):
            summed = examples[..., index, column, :]
            values[f"{prefix}_{rate}_macro"] = macro(by_label[rate])
            values[f"{prefix}_{rate}_micro"] = micro[rate]
            values[f"{prefix}_{rate}_example"] = ratio(summed[..., 0], summed[..., 1], np.nan)
    values[FINDINGS_F1] = _rates(cells[..., 1:, :].sum(-2))["f1"]
    values["roc_auc_macro"] = macro(_hard_auc(cells))
    values["roc_auc_micro"] = _hard_auc(cells.sum(-2))
    return values


def per_label(statistic: Statistic) -> dict[str, dict[str, Any]]:
    """Each covered label's support, accuracy, precision, recall, F1 and hard-label AUC."""
    cells = statistic.rows[:, :_CELLS].sum(0).reshape(len(LABELS), 4)
    return {
        label: {
            "support": int(row[0] + row[2]),
            "accuracy": float((row[0] + row[3]) / row.sum()),
            **{name: float(np.nan_to_num(rate)) for name, rate in _rates(row).items()},
            "roc_auc": None if np.isnan(area := _hard_auc(row)) else float(area),
        }
        for label, row in zip(LABELS, cells, strict=True)
        if row.any()
    }


def ordinal(labels: Labels) -> Floats:
    """A score to threshold, from report labels: positive 1, uncertain 0.5, the rest 0."""
    return (labels == POSITIVE) + 0.5 * (labels == UNCERTAIN)


def roc_curves(
    scores: Floats,
    reference: Labels,
    uncertain: int,
    covered: Sequence[str] = LABELS,
    folds: Sequence[NDArray[np.int64]] | None = None,
) -> dict[str, dict[str, Any]]:
    """Curves for the `covered` labels that have both classes, and `micro` for all cells pooled.

    The area is exact; a long curve is thinned to about 50 points for storage. With each of the
    `folds`' rows, a score is compared only with those of its own fold.
    """
    places = [LABELS.index(label) for label in covered]
    true, scores = present(reference, uncertain)[:, places], scores[:, places]
    columns = {label: [i] for i, label in enumerate(covered)} | {"micro": list(range(len(places)))}
    curves = {}
    for label, own in columns.items():
        parts = [
            (true[rows][:, own].ravel(), scores[rows][:, own].ravel())
            for rows in folds or [np.arange(len(true))]
        ]
        if parts := [(truth, score) for truth, score in parts if truth.any() and not truth.all()]:
            area, x, y = _curve(*parts[0]) if len(parts) == 1 else _mean_curve(parts)
            kept = np.unique(np.linspace(0, len(x) - 1, _POINTS).round().astype(int))
            curves[label] = {
                "auc": area,
                "fpr": x[kept].round(4).tolist(),
                "tpr": y[kept].round(4).tolist(),
            }
    return curves


def _curve(truth: NDArray[np.bool_], score: Floats) -> tuple[float, Floats, Floats]:
    """The area, and the false and true positive rates."""
    from sklearn.metrics import auc, roc_curve

    x, y, _ = roc_curve(truth, score)
    return float(auc(x, y)), x, y


def _mean_curve(parts: Sequence[tuple[NDArray[np.bool_], Floats]]) -> tuple[float, Floats, Floats]:
    """Each part counts by its pairs of a positive and a negative, so the area is still the share
    of such pairs that are in the right order."""
    pairs = [truth.sum() * (~truth).sum() for truth, _ in parts]
    curves, grid = [_curve(*part) for part in parts], np.linspace(0, 1, _POINTS - 1)
    heights = np.average([np.interp(grid, x, y) for _, x, y in curves], axis=0, weights=pairs)
    area = np.average([area for area, _, _ in curves], weights=pairs)
    return float(area), np.append(0.0, grid), np.append(0.0, heights)
