"""Minimum-risk selection: the training report expected to be most like the true one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from typing_extensions import TypeVar

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval import editing
from methods.models.retrieval.classifier import Classifier, ClassifierConfig
from methods.models.retrieval.nearest import PooledMethod, unit_vectors
from methods.models.retrieval.selection import (
    SelectionConfig,
    expected_similarities,
    fit_similarities,
    shortlist,
)
from methods.neural.batches import warm_stem
from methods.vision.config import COMPACT_ENCODER, COMPACT_TUNING
from methods.vision.tuning import tuning_precision


@dataclass(frozen=True)
class ConsensusConfig(SelectionConfig, ClassifierConfig):
    """The settings of its encoders, and of its choice among reports."""


ConsensusConfigT = TypeVar("ConsensusConfigT", bound=ConsensusConfig, default=ConsensusConfig)


class Consensus(PooledMethod[ConsensusConfigT]):
    """Kernel ridge regression gives each training report a weight, and the answer is the candidate
    with the highest weighted similarity to them all. The weights are never formed: regressing
    each candidate's similarity on the image is the same sum, and needs no n × n matrix."""

    Config: ClassVar[type[ConsensusConfig]] = ConsensusConfig
    classifier: Classifier | None = None

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        values = super().preset(preset, dataset)
        if preset != "compact":
            return values
        tuned = {
            "tuned_encoder": COMPACT_ENCODER["encoder"],
            "tuned_size": COMPACT_ENCODER["image_size"],
        }
        return values | COMPACT_TUNING | tuned

    @classmethod
    def reads_labels(cls, config: ConsensusConfigT, training_only: bool = False) -> bool:
        return bool(config.tuned_encoder)

    @classmethod
    def precision(cls, config: ConsensusConfigT, device: str) -> str:
        return tuning_precision(device, config.cpu_bf16) if config.tuned_encoder else "fp32"

    @classmethod
    def cpu_seconds(cls, config: ConsensusConfigT, preset: str) -> float | None:
        if not config.tuned_encoder:
            return 0.0012
        return 0.0105 * config.tuned_epochs if preset == "compact" else None

    def check(self) -> None:
        super().check()
        if self.config.tuned_encoder:
            Classifier(self.config, self.runtime)

    def warm_cache(self, studies: Studies) -> None:
        super().warm_cache(studies)
        if self.config.tuned_encoder:
            warm_stem(studies, self.config.tuning(), self.runtime)

    def train(self, task: Task) -> None:
        vectors = self.with_tuned(self.start(task.studies), self.tune(task))
        reports = self.stored["reports"] = shortlist(task.reports, self.config.candidates)
        self.arrays |= fit_similarities(task, vectors, reports, self.config, self.runtime)

    def tune(self, task: Task) -> NDArray[np.float32] | None:
        """Fine-tune the second encoder, if there is one, and return the training studies'
        features."""
        if not self.config.tuned_encoder:
            return None
        torch.manual_seed(task.seed)
        self.classifier = Classifier(self.config, self.runtime)
        self.classifier.fit(task)
        features, _ = self.classifier.read(task.studies)
        self.arrays |= {"tuned_mean": features.mean(0), "tuned_deviation": features.std(0) + 1e-6}
        return features

    def with_tuned(
        self, vectors: NDArray[np.float32], features: NDArray[np.float32] | None
    ) -> NDArray[np.float32]:
        """Unit vectors whose cosine is the two encoders' cosines, weighted by `tuned_share`."""
        if features is None:
            return vectors
        share = self.config.tuned_share
        tuned = unit_vectors(features, self.arrays["tuned_mean"], self.arrays["tuned_deviation"])
        return np.hstack([(1 - share) ** 0.5 * vectors, share**0.5 * tuned])

    def read_tuned(self, studies: Studies) -> tuple[Any, Any]:
        """The second encoder's features and log-odds, or None for both."""
        return self.classifier.read(studies) if self.classifier else (None, None)

    def generate(self, studies: Studies) -> list[Prediction]:
        vectors = self.with_tuned(self.vectors(studies), self.read_tuned(studies)[0])
        return [
            Prediction(
                self.stored["reports"][row.argmax()],
                evidence={"expected similarity": round(float(row.max()), 4)},
            )
            for row in expected_similarities(vectors, self.arrays, self.config.gamma)
        ]

    def save(self, folder: Path) -> None:
        if self.classifier:
            self.stored["tuned"] = self.classifier.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        if self.config.tuned_encoder:
            self.classifier = Classifier.load(
                folder, self.stored["tuned"], self.config, self.runtime
            )

    def describe(self) -> dict[str, Any]:
        tuned = sum(p.numel() for p in self.classifier.parameters()) if self.classifier else 0
        fitted = tuned + self.arrays["coefficients"].size
        return {"parameters": super().describe()["parameters"] + fitted}


@dataclass(frozen=True)
class GuidedConfig(editing.EditingConfig, ConsensusConfig):
    """Those of `consensus`, and of the edit that states findings."""


class Guided(Consensus[GuidedConfig]):
    """One class-balanced logistic regression for each label. A finding is stated where its
    probability is among the highest on validation; the report and each added sentence are those
    of highest expected similarity."""

    Config = GuidedConfig

    @classmethod
    def reads_labels(cls, config: GuidedConfig, training_only: bool = False) -> bool:
        return True

    def train(self, task: Task) -> None:
        vectors = self.start(task.studies)
        editing.fit(self, task, self.with_tuned(vectors, self.tune(task)), vectors)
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
