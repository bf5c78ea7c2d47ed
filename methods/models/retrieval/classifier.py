"""A second image encoder for `consensus` and `guided`, fine-tuned to predict the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from methods.device import precision, send
from methods.interface import Runtime, Studies, Task
from methods.neural.batches import ImageSource, tuned_source
from methods.neural.config import NeuralConfig
from methods.tensors import load_weights, save_weights
from methods.training import distributed
from methods.training.loop import Rows, Trainer, shuffled_steps
from methods.vision.config import TuningConfig
from methods.vision.encoders import Conventions, saved_source
from methods.vision.tuning import tuned_encoder
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS, present

_FILE, _ENCODER = "classifier.safetensors", "tuned-encoder"
_BATCH = 32


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(TuningConfig):
    tuned_encoder: str = setting(
        "", "a second encoder, fine-tuned on the labels; empty for none", weights=True, added=True
    )
    tuned_size: int = setting(128, "side of its images in pixels", 16, 1024, added=True)
    tuned_epochs: int = setting(6, "its passes over the training split", 1, added=True)
    tuned_learning_rate: float = setting(1e-3, "its learning rate", 0, added=True)
    tuned_share: float = setting(
        0.5, "its share in the likeness of two studies; the rest is encoder's", 0, 1, added=True
    )

    def tuning(self) -> NeuralConfig:
        """The second encoder's settings, as the shared loop and image source take them."""
        shared = {key: getattr(self, key) for key in TuningConfig.keys()}  # noqa: SIM118
        shared |= {"encoder": self.tuned_encoder, "image_size": self.tuned_size, "grid": 0}
        return NeuralConfig(
            **shared,
            crop=False,
            flip=False,
            epochs=self.tuned_epochs,
            optimizer="adamw",
            learning_rate=self.tuned_learning_rate,
            weight_decay=0.02,
            warmup_steps=50,
            schedule="cosine",
            select="last",
        )


class Classifier(nn.Module):
    """`conventions` are a stored model's, whose weights `load` then reads."""

    def __init__(
        self, config: ClassifierConfig, runtime: Runtime, conventions: Conventions | None = None
    ) -> None:
        super().__init__()
        self.config, self.runtime = config.tuning(), runtime
        self.encoder = tuned_encoder(self.config, conventions)
        self.head = nn.Linear(self.encoder.width, len(LABELS))
        self.to(runtime.device)

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        images, labels = batch
        logits = self.head(F.dropout(self._pooled(images), 0.2, self.training))
        return {"loss": F.binary_cross_entropy_with_logits(logits.float(), labels)}

    def fit(self, task: Task) -> None:
        shares = (task.labels.sum(0) + 0.5) / (len(task.labels) + 1)
        with torch.no_grad():  # so that no step is spent on learning how rare the findings are
            self.head.weight.zero_()
            self.head.bias.copy_(torch.tensor(shares).logit())
        truth = torch.tensor(present(task.labeler.label(task.validation_reports or []))).float()

        def validate() -> dict[str, float]:
            if not len(truth):
                return {}
            logits = torch.from_numpy(self.read(task.validation)[1])
            return {"loss": F.binary_cross_entropy_with_logits(logits, truth).item()}

        batches = _Labelled(self._source(task.studies), task.labels)
        with distributed.alone():
            Trainer(self, self.config, batches, validate, task, self.runtime).run()

    @torch.no_grad()
    def read(self, studies: Studies) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each study's pooled features, and its log-odds of each label."""
        images = self.eval()._source(studies)
        with precision(self.runtime.device):
            batches = (images.get(slice(i, i + _BATCH)) for i in range(0, len(images), _BATCH))
            pooled = torch.cat([self._pooled(batch).float() for batch in batches])
        return pooled.cpu().numpy(), self.head(pooled).cpu().numpy()

    def save(self, folder: Path) -> dict[str, Any]:
        """Returns what `load` takes as `stored`."""
        save_weights(folder / _FILE, self)
        return self.encoder.save(folder / _ENCODER)

    @classmethod
    def load(
        cls, folder: Path, stored: Mapping[str, Any], config: ClassifierConfig, runtime: Runtime
    ) -> Self:
        config = replace(
            config, tuned_encoder=saved_source(folder / _ENCODER, config.tuned_encoder)
        )
        classifier = cls(config, runtime, Conventions.stored_in(stored))
        load_weights(folder / _FILE, classifier)
        return classifier

    def _pooled(self, images: Tensor) -> Tensor:
        return self.encoder(images)[:, :, 0].mean(1)

    def _source(self, studies: Studies) -> ImageSource:
        return tuned_source(studies, self.encoder, self.config, self.runtime)


@dataclass(frozen=True)
class _Labelled:
    images: ImageSource
    labels: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.labels)

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        return shuffled_steps(np.zeros(len(self), np.int64), self.images.config, seed, number)

    def load(self, rows: Rows) -> Any:
        labels = send(self.labels[rows.own].astype(np.float32), self.images.device)
        return self.images.get(rows.own, training=True), labels
