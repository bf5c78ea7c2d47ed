"""A study's vector from a frozen encoder's inner layers.

The last layer is fitted to what the encoder was trained on. Earlier ones keep more of the shapes
and textures that tell one chest from another, and a grid keeps where each of them lies.
"""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.interface import Runtime, Studies
from methods.vision.config import EncoderConfig
from methods.vision.features import FrozenFeatures, cached_features
from metrics.base.errors import InputError
from metrics.base.settings import setting
from metrics.base.storage import digest

_BLOCK = 1024


@dataclass(frozen=True, kw_only=True)
class PooledConfig(EncoderConfig):
    layers: str = setting(
        "",
        "the encoder's layers to read, as in layer1+layer2; empty for its pooled output",
        added=True,
    )


class _AllReadError(Exception):
    """Ends a forward pass, whose later layers nobody reads."""


class LayerFeatures(FrozenFeatures):
    """The grid of patches of each of `layers`, side by side."""

    def __init__(self, config: PooledConfig, runtime: Runtime, *more: Any) -> None:
        super().__init__(config, runtime, *more)
        known = dict(self.encoder.backbone.named_modules())
        self.names = [name.strip() for name in config.layers.split("+")]
        if odd := [name for name in self.names if not name or name not in known]:
            raise InputError(
                f"layers: {self.encoder.title} has no module called {odd[0]!r}; name some of its "
                "own, or --set layers= to read its pooled output"
            )
        self.layers = [known[name] for name in self.names]
        blank = torch.zeros(1, self.side, self.side, device=runtime.device)
        self.widths = [part.shape[1] for part in self._read(blank)]

    def of(self, studies: Studies) -> NDArray[np.float16]:
        """(images, the sum of `widths`)."""

        def encode(images: Tensor) -> Tensor:
            return torch.cat(self._read(images), 1)[:, None]

        key, name = digest(self._cache_key, self.names), f"{self.encoder.title} features"
        shape = (sum(self.widths),)
        return cached_features(studies, encode, self.side, shape, key, name, self.runtime)

    def pooled(self, studies: Studies) -> NDArray[np.float32]:
        """Averaged over the views."""
        features = self.of(studies)
        pooled = np.empty((len(studies), sum(self.widths)), np.float32)
        for start in range(0, len(studies), _BLOCK):
            block = slice(start, start + _BLOCK)
            pooled[block] = features[studies.views[block]].mean(1, dtype=np.float32)
        return pooled

    @torch.no_grad()
    def _read(self, images: Tensor) -> list[Tensor]:
        found: dict[nn.Module, Tensor] = {}

        def keep(layer: nn.Module, given: Any, output: Any) -> None:
            output = output[0] if isinstance(output, tuple) else output
            if isinstance(output, Tensor) and output.ndim in (3, 4):
                found[layer] = self.encoder._tokens(output)[:, 1:].flatten(1)
            if len(found) == len(set(self.layers)):
                raise _AllReadError

        with ExitStack() as hooks, suppress(_AllReadError):
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(keep))
            self.encoder(images)
        for name, layer in zip(self.names, self.layers, strict=True):
            if layer not in found:
                raise InputError(f"layers: {name} of {self.encoder.title} gives no map of patches")
        return [found[layer] for layer in self.layers]
