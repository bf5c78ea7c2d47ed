"""A frozen encoder's features, computed once and cached on disk."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.device import without_cudnn_attention
from methods.interface import Runtime, Studies
from methods.tensors import weights_digest
from methods.vision.config import EncoderConfig
from methods.vision.encoders import Conventions, ImageEncoder, Maker, saved_source
from methods.vision.transforms import resize
from metrics.base.cache import cached_array
from metrics.base.errors import InputError
from metrics.base.storage import digest

_CHUNK = 8  # small batches stay in a CPU's cache
_GPU_CHUNK = 128


def cached_features(
    studies: Studies,
    encode: Callable[[Tensor], Tensor],
    side: int,
    shape: tuple[int, ...],
    key: str,
    name: str,
    runtime: Runtime,
) -> NDArray[np.float16]:
    """What `encode` makes of each image at this `side`, which has this `shape`. `key` must change
    whenever that does."""
    count = len(studies.pixels)
    chunk = _CHUNK if runtime.device == "cpu" else _GPU_CHUNK

    @torch.inference_mode()
    @without_cudnn_attention()
    def compute(start: int, stop: int) -> NDArray[Any]:
        pixels = torch.tensor(studies.pixels[start:stop], device=runtime.device)
        return encode(resize(pixels[:, None], side))[:, 0].half().cpu().numpy()

    if studies.key is None or runtime.cache is None:
        return np.concatenate([compute(i, i + chunk) for i in range(0, count, chunk)])
    return cached_array(
        runtime.cache / "features" / f"{digest(key, studies.key)[:32]}.f16",
        (count, *shape),
        np.float16,
        compute,
        chunk,
        lambda done, total: runtime.progress(name, done, total),
    )


class FrozenFeatures:
    """Half-precision tokens for every image. The cache key covers the pixels, the weights and
    the encoder's conventions."""

    def __init__(
        self,
        config: EncoderConfig,
        runtime: Runtime,
        conventions: Conventions | None = None,
        make: Maker | None = None,
    ) -> None:
        self.side, self.runtime = config.image_size, runtime
        self.pretrained = config.encoder_pretrained
        # A random encoder is the same one for every seed, so that it can be rebuilt and cached.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.encoder = ImageEncoder(
                config.encoder, self.pretrained, self.side, config.grid, conventions, make
            )
        self.encoder.eval().to(runtime.device)

    @cached_property
    def key(self) -> str:
        """For a saved model. It is the same under every release of transformers."""
        return self._key(as_published=True)

    @cached_property
    def _cache_key(self) -> str:
        return self._key(as_published=False)

    def _key(self, as_published: bool) -> str:
        conventions = self.encoder.conventions
        own = [] if conventions == Conventions() else [asdict(conventions)]
        weights = weights_digest(self.encoder.backbone, as_published)
        return digest(weights, self.side, self.encoder.grid, *own)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write any files that `load` needs, and return its entries for `model.json`."""
        return {"frozen_encoder": self.key} | self.encoder.save(folder / "encoder", self.pretrained)

    @classmethod
    def load(
        cls,
        folder: Path,
        stored: Mapping[str, Any],
        config: EncoderConfig,
        runtime: Runtime,
        make: Maker | None = None,
    ) -> Self:
        """The hub's weights are not saved with a model, so check that these are the ones it had."""
        source = replace(config, encoder=saved_source(folder / "encoder", config.encoder))
        frozen = cls(source, runtime, Conventions.stored_in(stored), make)
        if stored["frozen_encoder"] not in (frozen.key, frozen._cache_key):
            raise InputError(
                f"{frozen.encoder.title} no longer has the weights that this run was trained on"
            )
        return frozen

    def of(self, studies: Studies) -> NDArray[np.float16]:
        """(images, tokens, width), row for row with `studies.pixels`."""
        shape, name = (self.encoder.tokens, self.encoder.width), f"{self.encoder.title} features"
        key = self._cache_key + "".join(self.encoder.behaviour)
        return cached_features(studies, self.encoder, self.side, shape, key, name, self.runtime)

    def pooled(self, studies: Studies) -> NDArray[np.float32]:
        """(studies, 2 × width): the summary token and the mean patch, averaged over the views."""
        features = self.of(studies)
        pooled = np.empty((len(studies), 2 * self.encoder.width), np.float32)
        for start in range(0, len(studies), 1024):
            tokens = features[studies.views[start : start + 1024]].mean(1, dtype=np.float32)
            pooled[start : start + 1024] = np.hstack([tokens[:, 0], tokens[:, 1:].mean(1)])
        return pooled


class Standardise(nn.Module):
    """Stands in for a frozen encoder: centres and scales its cached tokens.

    Chest films are so alike that what tells them apart is a small part of a generic encoder's
    output. Without this a decoder learns the common report long before it learns to look.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, views: int, tokens: int, width: int) -> None:
        super().__init__()
        self.tokens, self.width = tokens, width
        self.register_buffer("mean", torch.zeros(views, tokens, width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, features: NDArray[np.float16], studies: Studies, sample: int = 4096) -> None:
        """Take the statistics from up to `sample` evenly spaced training studies."""
        step = -(-len(studies) // sample)
        values = torch.from_numpy(np.asarray(features[studies.views[::step]])).float()
        self.mean.copy_(values.mean(0))
        deviation = (values - self.mean).square().mean((0, 1, 2)).sqrt()
        self.deviation.copy_(deviation + 0.1 * deviation.mean() + 1e-6)  # dead channels stay small

    def forward(self, features: Tensor) -> Tensor:
        return (features.float() - self.mean) / self.deviation
