"""Minimum-risk selection: the training report expected to be most like the true one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from typing_extensions import TypeVar

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval import editing
from methods.models.retrieval.classifier import Classifier, ClassifierConfig
from methods.models.retrieval.indication import PHRASES, rarities, tf_idf
from methods.models.retrieval.layers import PooledConfig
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
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS


@dataclass(frozen=True, kw_only=True)
class ConsensusConfig(SelectionConfig, ClassifierConfig, PooledConfig):
    """The settings of its encoders, and of its choice among reports."""

    indication_share: float = setting(
        0.0, "the indication's share in a study's vector; 0 does not read it", 0, 1, added=True
    )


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
        # It has no second encoder, but one that is named is tuned as the neural methods' is.
        tuning = COMPACT_TUNING | {"tuned_size": COMPACT_ENCODER["image_size"]}
        return values | tuning | {"gamma": 0.5, "ridge": 1.0}

    @classmethod
    def inputs_for(cls, config: ConsensusConfigT) -> frozenset[str]:
        return super().inputs_for(config) | ({"indication"} if config.indication_share else set())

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

    def start(self, studies: Studies) -> NDArray[np.float32]:
        vectors = super().start(studies)
        if self.config.indication_share:
            self.arrays["idf"] = rarities(PHRASES, studies)
        return self._with_indication(vectors, studies)

    def vectors(self, studies: Studies) -> NDArray[np.float32]:
        return self._with_indication(super().vectors(studies), studies)

    def _with_indication(
        self, vectors: NDArray[np.float32], studies: Studies
    ) -> NDArray[np.float32]:
        if not (share := self.config.indication_share):
            return vectors
        return _blend(vectors, tf_idf(PHRASES, studies, self.arrays["idf"]), share)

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
        if features is None:
            return vectors
        tuned = unit_vectors(features, self.arrays["tuned_mean"], self.arrays["tuned_deviation"])
        return _blend(vectors, tuned, self.config.tuned_share)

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


def _blend(
    first: NDArray[np.float32], second: NDArray[np.float32], share: float
) -> NDArray[np.float32]:
    """Unit vectors whose cosine is the mean of the two kinds', where `second` has this `share`."""
    return np.hstack([(1 - share) ** 0.5 * first, share**0.5 * second])


@dataclass(frozen=True, kw_only=True)
class GuidedConfig(editing.EditingConfig, ConsensusConfig):
    """Those of `consensus`, and of the edit that states findings."""

    classifier: Literal["logistic", "kernel"] = setting(
        "logistic",
        "kernel predicts labels as it does similarities, with one threshold for all findings",
        added=True,
    )


class Guided(Consensus[GuidedConfig]):
    """A finding is stated where its probability is among the highest on validation; the report
    and each added sentence are those of highest expected similarity."""

    Config = GuidedConfig

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        own = {"classifier": "kernel", "sensitivity": 1.25} if preset == "compact" else {}
        return super().preset(preset, dataset) | own

    @classmethod
    def reads_labels(cls, config: GuidedConfig, training_only: bool = False) -> bool:
        return True

    def train(self, task: Task) -> None:
        vectors = self.start(task.studies)
        likeness = self.with_tuned(vectors, self.tune(task))
        editing.fit(self, task, likeness, vectors if self.config.classifier == "logistic" else None)
        self.arrays["validation"] = self._read(task.validation)[1]

    def generate(self, studies: Studies) -> list[Prediction]:
        config, (likeness, probabilities) = self.config, self._read(studies)
        if config.classifier == "kernel":
            limits = [editing.common_threshold(self.arrays, config.sensitivity)] * len(LABELS)
        else:
            limits = editing.thresholds(self.arrays, config.sensitivity)
        expected = expected_similarities(likeness, self.arrays, config.gamma)
        return editing.edited_reports(self.stored, expected, probabilities, limits)

    def _read(self, studies: Studies) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """The studies' likeness, and each label's probability. The logistic regressions' log-odds
        are averaged with the second encoder's."""
        vectors, (features, tuned) = self.vectors(studies), self.read_tuned(studies)
        likeness = self.with_tuned(vectors, features)
        if self.config.classifier == "kernel":
            return likeness, editing.expected_labels(likeness, self.arrays, self.config.gamma)
        odds = editing.log_odds(vectors, self.arrays)
        return likeness, expit(odds if tuned is None else (odds + tuned) / 2)
