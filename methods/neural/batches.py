"""Studies as tensors on the device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from methods.interface import Studies, Task
from methods.neural.config import NeuralConfig
from methods.neural.network import Batch
from methods.neural.vocabulary import Vocabulary
from methods.training import distributed
from methods.vision.transforms import augment, squeeze

_RESIDENT_BYTES = 2**30
"""A split's images stay on the GPU if they take less than this; IU-Xray's take a quarter."""


def has_bf16(device: str) -> bool:
    return device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)


def precision(device: str) -> AbstractContextManager[Any]:
    """bf16 on a GPU that has it, fp32 elsewhere."""
    return torch.autocast("cuda", torch.bfloat16, enabled=has_bf16(device))


def send(array: NDArray[Any], device: str) -> Tensor:
    """To the device. A copy from unpinned memory would wait for the GPU to finish its queue."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.startswith("cuda"):
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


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
            self.resident = torch.tensor(self.store, device=device)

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
            return augment(values, config.image_size, config.crop, config.flip)
        return squeeze(values, config.image_size)


class TrainingData:
    def __init__(self, task: Task, images: ImageSource, vocabulary: Vocabulary) -> None:
        self.images, self.labels = images, task.labels
        self.tokens, self.lengths = vocabulary.encode(task.reports, images.config.max_length)
        self.config, self.mean_length = images.config, self.lengths.mean()

    def __len__(self) -> int:
        return len(self.images)

    def batch(self, rows: NDArray[np.int64], training: bool = True) -> Batch:
        device, lengths = self.images.device, self.lengths[rows]
        # A compiled step needs one shape; an eager one is quicker without the padding.
        width = lengths.max() if self.config.compile == "off" else self.config.max_length
        weight = lengths.mean(keepdims=True) / self.mean_length if self.config.bucket > 1 else [1]
        return Batch(
            images=self.images.get(rows, training),
            tokens=send(self.tokens[rows, :width].astype(np.int64), device),
            mask=send(np.arange(width) < lengths[:, None], device),
            labels=send(self.labels[rows].astype(np.float32), device),
            rows=send(rows, device),
            weight=send(np.array(weight, np.float32), device)[0],
        )

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        """The rows of each of an epoch's batches."""
        random, size = np.random.default_rng([seed, number]), self.config.batch_size
        order, span = random.permutation(len(self)), size * self.config.bucket
        if self.config.bucket > 1:
            order = order[np.lexsort((self.lengths[order], np.arange(len(order)) // span))]
        starts = random.permutation(np.arange(0, len(order), size))
        return [random.permutation(order[start : start + size]) for start in starts]

    def in_order(self, size: int) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            rows = distributed.share(np.arange(start, min(start + size, len(self))))
            yield self.batch(rows, training=False)
