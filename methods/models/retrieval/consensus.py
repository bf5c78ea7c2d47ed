"""Minimum-risk selection: the training report expected to be most like the true one."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval.base import PooledMethod
from methods.models.retrieval.kernel_ridge import KernelRidge
from methods.similarity import Similarity
from methods.vision.config import EncoderConfig
from metrics.base.settings import setting

_BLOCK = 256


@dataclass(frozen=True)
class ConsensusConfig(EncoderConfig):
    gamma: float = setting(1.0, "sharpness of the kernel exp(gamma × (cosine − 1))", 0.01, 50)
    ridge: float = setting(10.0, "regularisation; more gives fewer, safer reports", 0.001)
    overlap: float = setting(1.5, "weight of n-gram overlap beside CIDEr in the similarity", 0)
    candidates: int = setting(3000, "training reports to choose from, the most frequent first", 1)
    landmarks: int = setting(3000, "training studies that a new one is compared with", 1)


ConsensusConfigT = TypeVar("ConsensusConfigT", bound=ConsensusConfig, default=ConsensusConfig)


class Consensus(PooledMethod[ConsensusConfigT]):
    """Kernel ridge regression gives each training report a weight, and the answer is the candidate
    with the highest weighted similarity to them all. The weights are never formed: regressing
    each candidate's similarity on the image is the same sum, and needs no n × n matrix."""

    Config: ClassVar[type[ConsensusConfig]] = ConsensusConfig

    def train(self, task: Task) -> None:
        vectors = self.start(task.studies)
        self.stored["reports"] = shortlist(task.reports, self.config.candidates)
        self.regress(task, vectors, self.stored["reports"])

    def regress(self, task: Task, vectors: NDArray[np.float32], candidates: Sequence[str]) -> None:
        config, similarity = self.config, Similarity.fit(task.reports)
        model = KernelRidge.fit(
            vectors,
            lambda rows: similarity.between(candidates, task.reports[rows], config.overlap).T,
            config.gamma,
            config.ridge,
            config.landmarks,
            lambda done, total: self.runtime.progress("training", done, total),
        )
        self.arrays |= vars(model)

    def expected(self, vectors: NDArray[np.float32]) -> Iterator[NDArray[np.floating]]:
        """For each study, every candidate's expected similarity to the true report."""
        model = KernelRidge(*(self.arrays[key] for key in ("landmarks", "coefficients", "means")))
        for start in range(0, len(vectors), _BLOCK):
            yield from model.predict(vectors[start : start + _BLOCK], self.config.gamma)

    def generate(self, studies: Studies) -> list[Prediction]:
        return [
            Prediction(
                self.stored["reports"][row.argmax()],
                evidence={"expected similarity": round(float(row.max()), 4)},
            )
            for row in self.expected(self.vectors(studies))
        ]

    def describe(self) -> dict[str, Any]:
        return {"parameters": super().describe()["parameters"] + self.arrays["coefficients"].size}


def shortlist(texts: Sequence[str], count: int) -> list[str]:
    """The most frequent texts. Ties are broken by checksum, not by the order of a sorted file."""
    uses = Counter(texts)
    return sorted(uses, key=lambda text: (-uses[text], zlib.crc32(text.encode())))[:count]
