"""Studies as tensors on the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.device import send
from methods.interface import Runtime, Studies, Task
from methods.neural.config import NeuralConfig
from methods.neural.network import Batch
from methods.neural.vocabulary import Vocabulary
from methods.training import distributed
from methods.training.loop import Rows, shuffled_steps
from methods.vision.encoders import Maker
from methods.vision.frontal import chosen_views
from methods.vision.transforms import augment, jitter, resize
from methods.vision.tuning import StagedEncoder

_RESIDENT_BYTES = 2**30
"""A split's images stay on the GPU if they take less than this; IU-Xray's take a quarter."""


class ImageSource:
    """What a network's encoder takes: cached features if there are any, else pixels."""

    def __init__(
        self,
        studies: Studies,
        features: NDArray[np.float16] | None,
        config: NeuralConfig,
        device: str,
    ) -> None:
        self.studies, self.features, self.config, self.device = studies, features, config, device
        self.store: NDArray[Any] = studies.pixels if features is None else features
        self.resident: Tensor | None = None
        if device.startswith("cuda") and self.store.nbytes < _RESIDENT_BYTES:
            self.resident = torch.tensor(self.store[:], device=device)

    def __len__(self) -> int:
        return len(self.studies)

    def get(self, rows: NDArray[np.int64] | slice, training: bool = False) -> Tensor:
        views = self.studies.views[rows]
        if self.resident is None:
            values = send(self.store[views], self.device)
        else:
            values = self.resident[send(views, self.device)]
        if self.features is not None:
            return values
        config = self.config
        if training and (config.crop or config.flip):
            images = augment(values, config.image_size, config.crop, config.flip)
        else:
            images = resize(values, config.image_size)
        return jitter(images, config.jitter) if training and config.jitter else images


def tuned_source(
    studies: Studies, encoder: nn.Module, config: NeuralConfig, runtime: Runtime
) -> ImageSource:
    """For an encoder that is being fine-tuned. The output of its frozen layers is cached, unless
    augmentation changes their input at every step."""
    maps = None
    if isinstance(encoder, StagedEncoder) and config.caches_stem:
        maps = encoder.cached_maps(studies, runtime)
    return ImageSource(chosen_views(studies, config.view), maps, config, runtime.device)


def warm_stem(
    studies: Studies, config: NeuralConfig, runtime: Runtime, make: Maker | None = None
) -> None:
    """Fill the cache that `tuned_source` reads. A random or inherited stem has none until its
    network is built."""
    if config.caches_stem and config.encoder_pretrained and not config.init_from:
        StagedEncoder(config, None, 1, make).cached_maps(studies, runtime)


class TrainingData:
    def __init__(self, task: Task, images: ImageSource, vocabulary: Vocabulary) -> None:
        self.images, self.labels = images, task.labels
        self.tokens, self.lengths = vocabulary.encode(task.reports, images.config.max_length)
        self.config, self.mean_length = images.config, self.lengths.mean()

    def __len__(self) -> int:
        return len(self.images)

    def batch(self, rows: NDArray[np.int64], training: bool = True) -> Batch:
        """These rows as one batch, in one process."""
        return self.load(Rows(own=rows, batch=rows, step=rows), training)

    def load(self, rows: Rows, training: bool = True) -> Batch:
        device, own, lengths = self.images.device, rows.own, self.lengths[rows.own]
        # A compiled step needs one shape; an eager one is quicker without the padding.
        width = lengths.max() if self.config.compile == "off" else self.config.max_length
        return Batch(
            images=self.images.get(own, training),
            tokens=send(self.tokens[own, :width].astype(np.int64), device),
            mask=send(np.arange(width) < lengths[:, None], device),
            labels=send(self.labels[own].astype(np.float32), device),
            rows=send(own, device),
            weight=send(np.array([self._weight(rows)], np.float32), device)[0],
            shared_size=len(rows.batch) if distributed.count() > 1 else None,
        )

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        return shuffled_steps(self.lengths, self.config, seed, number)

    def in_order(self, size: int) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            rows = np.arange(start, min(start + size, len(self)))
            yield self.load(Rows(distributed.share(rows), rows, rows), training=False)

    def _weight(self, rows: Rows) -> float:
        own, batch, step = (self.lengths[part].mean() for part in (rows.own, rows.batch, rows.step))
        # The trainer weighs accumulated batches by their studies, but this loss is a mean over
        # tokens, of which the start token is not one.
        weight = (batch - 1) / (step - 1)
        if self.config.bucket > 1:
            weight *= own / self.mean_length * (step / batch)
        return weight
