"""Classifiers of findings, and the edit that makes a chosen report state what they see."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from methods.interface import Prediction, Task
from methods.models.retrieval.selection import (
    Arrays,
    Fitted,
    expected_similarities,
    fit_similarities,
    shortlist,
)
from methods.wording import STATEMENTS, rewrite
from metrics.base.settings import Config, setting
from metrics.clinical.labels import LABELS

_SOFTNESS = 0.02


@dataclass(frozen=True)
class EditingConfig(Config):
    sensitivity: float = setting(
        1.5,
        "state each finding this many times as often as training does; more trades text for F1",
        0,
        trains=False,
    )
    classifier_ridge: float = setting(5.0, "regularisation of the logistic regressions", 0.001)


def fit(
    method: Fitted, task: Task, likeness: NDArray[np.float32], vectors: NDArray[np.float32] | None
) -> None:
    """Fit the expected similarity of each report and statement on the training studies'
    `likeness`, and one class-balanced logistic regression for each label on their `vectors`.
    Without `vectors`, the labels are regressed on the likeness, as the similarities are."""
    config = method.config
    reports = shortlist(task.reports, config.candidates)
    method.stored = {"reports": reports, "statements": STATEMENTS}
    texts = [*reports, *(sentence for own in STATEMENTS.values() for sentence in own)]
    arrays = fit_similarities(task, likeness, texts, config, method.runtime, vectors is None)
    if vectors is not None:
        rows = [_logistic(vectors, truth, config.classifier_ridge) for truth in task.labels.T]
        arrays["classifiers"] = np.array(rows)
    method.arrays |= arrays | {"prevalence": task.labels.mean(0)}


def log_odds(vectors: NDArray[np.float32], arrays: Arrays) -> NDArray[np.float64]:
    weights = arrays["classifiers"]
    return np.asarray(vectors @ weights[:, :-1].T + weights[:, -1], np.float64)


def expected_labels(
    likeness: NDArray[np.float32], arrays: Arrays, gamma: float
) -> NDArray[np.float64]:
    """Each label's probability, after a `fit` without `vectors`."""
    own = {key: arrays[key][..., -len(LABELS) :] for key in ("coefficients", "means")}
    values = np.array(list(expected_similarities(likeness, arrays | own, gamma)))
    # A regression may go below 0, and clipping would lose the order of the studies there.
    softened = np.logaddexp(0, values.reshape(-1, len(LABELS)) / _SOFTNESS) * _SOFTNESS
    # Rounded, so that equal studies all fall on one side of a threshold.
    return np.minimum(softened, 1).round(9)


def common_threshold(arrays: Arrays, sensitivity: float) -> float:
    """That which gives the validation studies `sensitivity` × as many findings as training has.

    Pooled F1 is highest with one threshold on the probabilities of all findings, so a finding that
    cannot be seen is never stated.
    """
    share = min(1, sensitivity * arrays["prevalence"][1:].mean())
    return float(np.quantile(arrays["validation"][:, 1:], 1 - share)) if share else np.inf


def thresholds(arrays: Arrays, sensitivity: float) -> list[float]:
    """Those that flag `sensitivity` × a finding's training share of the validation studies.

    Tuning each for F1 would rest on the one or two positives that most findings have there.
    """
    shares = np.minimum(1, sensitivity * arrays["prevalence"])
    return [
        np.quantile(chances, 1 - share) if share else np.inf
        for chances, share in zip(arrays["validation"].T, shares, strict=True)
    ]


def edited_reports(
    stored: Mapping[str, Any],
    expected: Iterable[NDArray[np.floating]],
    probabilities: NDArray[np.float64],
    limits: Sequence[float],
) -> list[Prediction]:
    """Each study's report of highest expected similarity, stating the findings above `limits`."""
    reports, predictions = stored["reports"], []
    for chances, row in zip(probabilities, expected, strict=True):
        wanted, start = {}, len(reports)
        for column, (name, options) in enumerate(stored["statements"].items(), 1):
            if chances[column] > limits[column]:
                wanted[name] = options[row[start : start + len(options)].argmax()]
            start += len(options)
        base = reports[row[: len(reports)].argmax()]
        predictions.append(
            Prediction(
                rewrite(base, wanted),
                dict(zip(LABELS, chances.tolist(), strict=True)),
                {"findings stated": list(wanted), "edited from": base},
            )
        )
    return predictions


def _logistic(vectors: NDArray[np.float32], truth: NDArray[np.bool_], ridge: float) -> NDArray:
    """Weights, then the bias. A label that training has always, or never, gets only a bias."""
    if truth.all() or not truth.any():
        return np.append(np.zeros(vectors.shape[1]), 20.0 if truth.any() else -20.0)
    model = LogisticRegression(C=1 / ridge, class_weight="balanced", max_iter=300)
    model.fit(vectors, truth)
    return np.append(model.coef_[0], model.intercept_).astype(np.float64)
