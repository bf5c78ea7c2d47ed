"""Clinical efficacy: how well the labels of predictions agree with those of the references."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.base.errors import InputError
from metrics.base.settings import Config, setting
from metrics.clinical.labels import (
    FIVE_LABELS,
    LABELS,
    POSITIVE,
    UNCERTAIN,
    Labels,
    present,
    unmentioned,
)
from metrics.clinical.recognition import check_readable
from metrics.clinical.reference_labels import Truth, read_label_file
from metrics.core.metric import Floats, Metric, Output, Pairs, Statistic, ratio
from metrics.core.resampling import SEED

FINDINGS_F1 = "ce13_f1_micro"
_SUBSETS = {"ce": LABELS, "ce5": FIVE_LABELS}
_CELLS = 4 * len(LABELS)
_RATES = ("precision", "recall", "f1")
_POINTS = 50
_TITLES = {
    "ce_accuracy": "Accuracy",
    "ce_precision_macro": "Precision macro",
    "ce_recall_macro": "Recall macro",
    "ce_f1_macro": "F1 macro",
    "ce_f1_micro": "F1 micro",
    FINDINGS_F1: "F1 findings",
    "roc_auc_macro": "ROC-AUC macro",
}
_HEADLINE = ("ce_f1_macro", "ce_f1_micro", FINDINGS_F1)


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
    rows = np.column_stack([cells.reshape(len(cells), _CELLS), *examples]).astype(
        np.float64, copy=False
    )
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


def by_finding(statistic: Statistic, covered: Sequence[str]) -> Statistic:
    """From `clinical`'s statistic: each rate of each label, and its averages, as LABEL:RATE."""

    def finish(total: Floats) -> dict[str, Floats]:
        cells = total.reshape(*total.shape[:-1], len(LABELS), 4)
        pooled, values = cells.sum(-2), dict[str, Floats]()
        micro = _rates(pooled) | {"roc_auc": _hard_auc(pooled)}
        for rate, each in (_rates(cells) | {"roc_auc": _hard_auc(cells)}).items():
            values |= {f"{label}:{rate}": each[..., LABELS.index(label)] for label in covered}
            values |= {f"macro:{rate}": macro(each), f"micro:{rate}": micro[rate]}
        return values

    return Statistic(statistic.rows[:, :_CELLS], finish)


def resampled_areas(
    probabilities: Floats,
    true: Mapping[str, NDArray[np.bool_]],
    studies: NDArray[np.int64],
    resamples: int,
) -> dict[str, Floats]:
    """The exact ROC-AUC of each label in `true`, named as in `by_finding`: on all samples, and
    then on each resample of the `studies`. An area is no sum, so it cannot be a `Statistic`."""
    scores = [probabilities[:, LABELS.index(label)] for label in true]
    curves = [_ranked(*each, studies) for each in zip(true.values(), scores, strict=True)]
    every = np.concatenate(list(true.values())), np.concatenate(scores), np.tile(studies, len(true))
    curves.append(_ranked(*every))
    random, units = np.random.default_rng(SEED), int(studies.max()) + 1
    areas = np.empty((resamples + 1, len(curves)))
    for draw in range(resamples + 1):
        drawn = random.integers(units, size=units) if draw else np.arange(units)
        weights = np.bincount(drawn, minlength=units)
        areas[draw] = [area(weights) for area in curves]
    found = dict(zip([*true, "micro"], areas.T, strict=True)) | {"macro": macro(areas[:, :-1])}
    return {f"{label}:probability_auc": each for label, each in found.items()}


def _ranked(
    truth: NDArray[np.bool_], score: Floats, studies: NDArray[np.int64]
) -> Callable[[NDArray[np.int64]], float]:
    """Sorts once, and gives the area for any weights of the studies. A tie counts a half."""
    order = np.argsort(score[~truth])
    negatives, positives = studies[~truth][order], studies[truth]
    below = score[~truth][order].searchsorted(score[truth], "left")
    up_to = score[~truth][order].searchsorted(score[truth], "right")

    def area(weights: NDArray[np.int64]) -> float:
        counted, own = np.append(0, weights[negatives].cumsum()), weights[positives]
        pairs = counted[-1] * own.sum()
        return own @ (counted[below] + counted[up_to]) / 2 / pairs if pairs else np.nan

    return area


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


class ClinicalEfficacy(Metric):
    outputs = tuple(
        Output(name, _TITLES.get(name, ""), headline=name in _HEADLINE)
        for name in clinical(unmentioned(1), unmentioned(1), 0).values()
    )
    version = 2
    undefined = "undefined: the references hold only one class, or none of this score's labels"

    def statistic(self, pairs: Pairs) -> Statistic:
        check_readable(pairs, truth_from_file=pairs.covered is not None)
        sides = pairs.prediction_labels, pairs.reference_labels
        return clinical(*sides, pairs.uncertain, pairs.covered or LABELS)

    def per_label(self, statistic: Statistic) -> dict[str, dict[str, Any]]:
        return per_label(statistic)


@dataclass(frozen=True)
class FileLabelsConfig(Config):
    file: str = setting("", "The true labels by study id, as --reference-labels takes them.")
    prefix: str = setting("labels", "What the names of its scores begin with, in place of ce.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {}  # the metric's signature has the file's labels, wherever the file lies


class FileLabels(Metric):
    """The same scores against a file's labels, so that a table can show both truths."""

    Config = FileLabelsConfig
    argument = "file"
    version = ClinicalEfficacy.version
    undefined = ClinicalEfficacy.undefined

    def __init__(self, config: FileLabelsConfig) -> None:
        super().__init__(config)
        if not config.file:
            raise InputError("the metric labels needs a file, as in labels:FILE")
        if not config.prefix.isidentifier():
            raise InputError(f"a prefix is one word, such as mesh, and not {config.prefix!r}")
        self._file, self._prefix = read_label_file(config.file), config.prefix
        self._truths: dict[tuple[str, ...], Truth] = {}
        self.outputs = [
            Output(self._name(o.name), o.title and f"{o.title} ({config.prefix})", True, o.headline)
            for o in ClinicalEfficacy.outputs
        ]

    @property
    def signature(self) -> str:
        return self._file.digest()

    def truth(self, ids: Sequence[str], studies: Sequence[str] | None) -> Truth:
        """The file's labels for these references, looked up once for all shuffles and systems."""
        key = tuple(ids) if studies is None else (*ids, *studies)
        if key not in self._truths:
            self._truths[key] = self._file.truth(ids, studies)
        return self._truths[key]

    def statistic(self, pairs: Pairs) -> Statistic:
        truth = self.truth(pairs.ids, pairs.studies)
        check_readable(pairs, truth_from_file=True)
        same = clinical(pairs.prediction_labels, truth.labels, pairs.uncertain, truth.covered)
        return Statistic(
            same.rows, lambda total: {self._name(k): v for k, v in same.finish(total).items()}
        )

    def _name(self, name: str) -> str:
        return prefixed(name, self._prefix)


def prefixed(name: str, prefix: str) -> str:
    """What `FileLabels` calls the score that `ClinicalEfficacy` calls `name`."""
    return prefix + name.removeprefix("ce") if name.startswith("ce") else f"{prefix}_{name}"


def minor_scores(names: Collection[str]) -> set[str]:
    """The scores without a title, for each source of true labels that `names` has scores from."""
    prefixes = [name.removesuffix("13_f1_micro") for name in names if name.endswith("13_f1_micro")]
    untitled = [output.name for output in ClinicalEfficacy.outputs if not output.title]
    return {prefixed(name, prefix) for name in untitled for prefix in prefixes}
