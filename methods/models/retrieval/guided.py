"""`consensus`, edited to state the findings that a classifier sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval import editing
from methods.models.retrieval.consensus import Consensus, ConsensusConfig
from methods.models.retrieval.selection import expected_similarities, fit_similarities, shortlist
from methods.wording import STATEMENTS
from metrics.base.settings import setting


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

    @classmethod
    def reads_labels(cls, config: GuidedConfig, training_only: bool = False) -> bool:
        return True

    def train(self, task: Task) -> None:
        vectors, config = self.start(task.studies), self.config
        reports = shortlist(task.reports, config.candidates)
        self.stored |= {"reports": reports, "statements": STATEMENTS}
        candidates = editing.with_statements(reports)
        joined = self.with_tuned(vectors, self.tune(task))
        self.arrays |= fit_similarities(task, joined, candidates, config, self.runtime)
        self.arrays |= editing.fit_classifiers(vectors, task.labels, config.classifier_ridge)
        _, tuned = self.read_tuned(task.validation)
        self.arrays["validation"] = self._probabilities(self.vectors(task.validation), tuned)

    def generate(self, studies: Studies) -> list[Prediction]:
        vectors, (features, tuned) = self.vectors(studies), self.read_tuned(studies)
        joined = self.with_tuned(vectors, features)
        return editing.edited_reports(
            self.stored,
            expected_similarities(joined, self.arrays, self.config.gamma),
            self._probabilities(vectors, tuned),
            editing.thresholds(self.arrays, self.config.sensitivity),
        )

    def _probabilities(
        self, vectors: NDArray[np.float32], tuned: NDArray[np.float32] | None
    ) -> NDArray[np.float64]:
        """`tuned` is the second encoder's log-odds, which are averaged with the regressions'."""
        odds = editing.log_odds(vectors, self.arrays)
        return expit(odds if tuned is None else (odds + tuned) / 2)
