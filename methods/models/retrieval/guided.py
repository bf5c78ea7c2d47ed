"""`consensus`, edited to state the findings that a classifier sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval.consensus import Consensus, ConsensusConfig, shortlist
from methods.wording import STATEMENTS, rewrite
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS


@dataclass(frozen=True)
class GuidedConfig(ConsensusConfig):
    sensitivity: float = setting(
        1.5,
        "state each finding this many times as often as training does; more trades text for F1",
        0,
        trains=False,
    )
    classifier_ridge: float = setting(5.0, "regularisation of the logistic regressions", 0.001)


class Guided(Consensus[GuidedConfig]):
    """One class-balanced logistic regression for each label. A finding is stated where its
    probability is among the highest on validation; the report and each added sentence are those
    of highest expected similarity."""

    Config = GuidedConfig

    def train(self, task: Task) -> None:
        vectors, config = self.start(task.studies), self.config
        reports = shortlist(task.reports, config.candidates)
        self.stored |= {"reports": reports, "statements": STATEMENTS}
        candidates = [*reports, *(s for own in STATEMENTS.values() for s in own)]
        self.regress(task, self.with_tuned(vectors, self.tune(task)), candidates)
        rows = [_logistic(vectors, truth, config.classifier_ridge) for truth in task.labels.T]
        self.arrays |= {"classifiers": np.array(rows), "prevalence": task.labels.mean(0)}
        _, tuned = self.read_tuned(task.validation)
        self.arrays["validation"] = self._probabilities(self.vectors(task.validation), tuned)

    def generate(self, studies: Studies) -> list[Prediction]:
        vectors, reports = self.vectors(studies), self.stored["reports"]
        thresholds, predictions = self._thresholds(), []
        features, tuned = self.read_tuned(studies)
        expected = self.expected(self.with_tuned(vectors, features))
        for chances, row in zip(self._probabilities(vectors, tuned), expected, strict=True):
            wanted, start = {}, len(reports)
            for column, (name, options) in enumerate(self.stored["statements"].items(), 1):
                if chances[column] > thresholds[column]:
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

    def _probabilities(
        self, vectors: NDArray[np.float32], tuned: NDArray[np.float32] | None
    ) -> NDArray[np.float64]:
        """`tuned` is the second encoder's log-odds, which are averaged with the regressions'."""
        weights = self.arrays["classifiers"]
        odds = vectors @ weights[:, :-1].T + weights[:, -1]
        return expit(odds if tuned is None else (odds + tuned) / 2)

    def _thresholds(self) -> list[float]:
        """Those that flag `sensitivity` × a finding's training share of the validation studies.

        Tuning each for F1 would rest on the one or two positives that most findings have there.
        """
        shares = np.minimum(1, self.config.sensitivity * self.arrays["prevalence"])
        return [
            np.quantile(chances, 1 - share) if share else np.inf
            for chances, share in zip(self.arrays["validation"].T, shares, strict=True)
        ]


def _logistic(vectors: NDArray[np.float32], truth: NDArray[np.bool_], ridge: float) -> NDArray:
    """Weights, then the bias. A label that training has always, or never, gets only a bias."""
    if truth.all() or not truth.any():
        return np.append(np.zeros(vectors.shape[1]), 20.0 if truth.any() else -20.0)
    model = LogisticRegression(C=1 / ridge, class_weight="balanced", max_iter=300)
    model.fit(vectors, truth)
    return np.append(model.coef_[0], model.intercept_).astype(np.float64)
