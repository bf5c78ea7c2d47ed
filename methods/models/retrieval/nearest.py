"""Methods that see a study as one vector from a frozen encoder; the simplest is `nearest`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval.layers import LayerFeatures, PooledConfig
from methods.models.retrieval.selection import Fitted
from methods.vision.config import COMPACT_ENCODER, TINY_ENCODER
from methods.vision.features import FrozenFeatures

_BLOCK = 256
_LAYERS = {
    "encoder": COMPACT_ENCODER["encoder"],
    "layers": "layer1+layer2+layer3",
    "image_size": 256,
    "grid": 3,
}
PooledConfigT = TypeVar("PooledConfigT", bound=PooledConfig, default=PooledConfig)


class PooledMethod(Fitted[PooledConfigT]):
    Config = PooledConfig

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        if preset == "compact":
            return dict(_LAYERS)
        # The same features as dcl's lite preset, so that they share one cache.
        return TINY_ENCODER if preset == "tiny" else {"encoder": "facebook/dinov2-small", "grid": 2}

    @classmethod
    def reads_labels(cls, config: PooledConfigT, training_only: bool = False) -> bool:
        return False

    @classmethod
    def precision(cls, config: PooledConfigT, device: str) -> str:
        return "fp32"

    @cached_property
    def frozen(self) -> FrozenFeatures:
        return self._reader(self.config, self.runtime)

    @property
    def _reader(self) -> Any:
        return LayerFeatures if self.config.layers else FrozenFeatures

    def check(self) -> None:
        self._reader(self.config, self.runtime)

    def warm_cache(self, studies: Studies) -> None:
        self.frozen.of(studies)

    def start(self, studies: Studies) -> NDArray[np.float32]:
        """Learn the training studies' scale, and return their `vectors`."""
        pooled = self.frozen.pooled(studies)
        self.arrays = {"mean": pooled.mean(0), "deviation": pooled.std(0) + 1e-6}
        if isinstance(self.frozen, LayerFeatures):  # so that a wide layer counts as a narrow one
            self.arrays["deviation"] *= np.repeat(np.sqrt(self.frozen.widths), self.frozen.widths)
        self.stored = {}
        return unit_vectors(pooled, self.arrays["mean"], self.arrays["deviation"])

    def vectors(self, studies: Studies) -> NDArray[np.float32]:
        """(studies, width): pooled features, standardised and of unit length."""
        return unit_vectors(
            self.frozen.pooled(studies), self.arrays["mean"], self.arrays["deviation"]
        )

    def save(self, folder: Path) -> None:
        self.stored |= self.frozen.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.frozen = self._reader.load(folder, self.stored, self.config, self.runtime)

    def describe(self) -> dict[str, Any]:
        return {"parameters": sum(p.numel() for p in self.frozen.encoder.parameters())}


def unit_vectors(
    pooled: NDArray[np.float32], mean: NDArray[Any], deviation: NDArray[Any]
) -> NDArray[np.float32]:
    pooled -= mean  # in place: MIMIC's take most of a gigabyte
    pooled /= deviation
    pooled /= np.sqrt(np.einsum("ij,ij->i", pooled, pooled))[:, None] + 1e-12
    return pooled


class Nearest(PooledMethod):
    """The report of the most similar training study."""

    def train(self, task: Task) -> None:
        vectors = self.start(task.studies)
        self.arrays["vectors"] = vectors
        self.stored |= {"ids": list(task.ids), "reports": list(task.reports)}

    def generate(self, studies: Studies) -> list[Prediction]:
        queries, predictions = self.vectors(studies), []
        for start in range(0, len(queries), _BLOCK):
            for similarities in queries[start : start + _BLOCK] @ self.arrays["vectors"].T:
                row = similarities.argmax()
                evidence = {"id": self.stored["ids"][row], "similarity": float(similarities[row])}
                predictions.append(Prediction(self.stored["reports"][row], evidence=evidence))
        return predictions
