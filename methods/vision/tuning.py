"""An image encoder that is being fine-tuned: which layers train, and at what precision."""

from collections import OrderedDict
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from methods.device import has_bf16
from methods.interface import Runtime, Studies
from methods.tensors import weights_digest
from methods.vision.config import TuningConfig
from methods.vision.encoders import Conventions, ImageEncoder, Maker
from methods.vision.features import cached_features
from methods.vision.transforms import random_crops
from methods.vision.winograd import speed_up
from metrics.base.errors import InputError
from metrics.base.storage import digest


def cpu_has_bf16() -> bool:
    """Without these instructions torch emulates bf16, which is slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()


def tuning_precision(device: str, cpu_bf16: bool) -> str:
    """What a network trains in, given its encoder's `cpu_bf16`."""
    if has_bf16(device):
        return "bf16"
    return "bf16 encoder" if cpu_bf16 and device == "cpu" and cpu_has_bf16() else "fp32"


class TunedEncoder(ImageEncoder):
    """`conventions` are a saved model's, whose weights are then loaded afterwards."""

    def __init__(
        self, config: TuningConfig, conventions: Conventions | None, views: int, make: Maker | None
    ) -> None:
        pretrained = config.encoder_pretrained and conventions is None
        self.stem: list[str] = []
        super().__init__(
            config.encoder, pretrained, config.image_size, config.grid, conventions, make
        )
        self.cpu_bf16 = config.cpu_bf16
        self._prepare_backbone(config)
        # Chest films are so alike that a decoder would learn the common report long before it
        # learnt to read the small part of the features that tells them apart.
        size = self.width * (views * self.tokens if config.centre_by == "position" else 1)
        self.centre = nn.BatchNorm1d(size, affine=False) if config.centre_features else None
        if config.tune_from:
            self._freeze_before(config.tune_from)
        self.train()

    def _prepare_backbone(self, config: TuningConfig) -> None:
        """A subclass may change `backbone` here, with `tokens` and `width`."""

    def _freeze_before(self, first: str) -> None:
        layers = [name for name, _ in self.backbone.named_modules() if name]
        if first not in layers:
            top = [n for n, layer in self.backbone.named_children() if list(layer.parameters())]
            raise InputError(
                f"tune_from={first}: {self.title} has no such layer; name one of {', '.join(top)}, "
                "or --set tune_from= to train all of it"
            )
        earlier = layers[: layers.index(first)]
        self.stem = [name for name in earlier if not first.startswith(f"{name}.")]
        for name in self.stem:
            self.backbone.get_submodule(name).requires_grad_(False)
        # Such as a ViT's class token and positions, which come before all of its layers.
        for parameter in self.backbone.parameters(recurse=False):
            parameter.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self.stem:  # so that their batch-norm statistics stay as they are too
            self.backbone.get_submodule(name).eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        # Training alone: a saved model should write the same reports on any CPU.
        if self.training and self.cpu_bf16 and images.device.type == "cpu" and cpu_has_bf16():
            with torch.autocast("cpu", torch.bfloat16):
                tokens = self._encode(images)
            tokens = tokens.float()
        else:
            tokens = self._encode(images)
        if self.centre is None:
            return tokens
        rows = tokens.reshape(-1, self.centre.num_features)
        if len(rows) == 1:  # an epoch's last batch may be one study, which has no variance
            rows = F.batch_norm(rows, self.centre.running_mean, self.centre.running_var)
        else:
            rows = self.centre(rows)
        return rows.reshape(tokens.shape)

    def _encode(self, images: Tensor) -> Tensor:
        return super().forward(images)


class StagedEncoder(TunedEncoder):
    """A CNN run as a plain list of stages, so that it can end early and its frozen start be cached.

    It takes images, or the half-precision maps that its frozen stem made of them.
    """

    stem_shape: tuple[int, ...]

    def _prepare_backbone(self, config: TuningConfig) -> None:
        self.side, self.shift = config.image_size, config.shift
        stages = dict(self.backbone.named_children())
        names = list(stages)
        for key in ("tune_from", "last_layer"):
            if (name := getattr(config, key)) and name not in names:
                raise InputError(
                    f"{key}={name}: {self.title} has no such stage; name one of "
                    f"{', '.join(names)}, or --set last_layer= --set shift=0 to use it whole"
                )
        self.first = names.index(config.tune_from) if config.tune_from else 0
        kept = names[: names.index(config.last_layer) + 1]
        if self.first >= len(kept):
            raise InputError(f"last_layer={config.last_layer} comes before tune_from")
        staged = nn.Sequential(OrderedDict((name, stages[name]) for name in kept))
        if not self._runs_in_order(staged):
            raise InputError(
                f"last_layer needs a CNN that runs its stages one after another, as timm's ResNets "
                f"do; for {self.title}, --set last_layer= --set shift=0"
            )
        self.backbone = staged
        speed_up(staged)
        with torch.no_grad():
            maps = self.stem_maps(torch.zeros(1, self.side, self.side))
            self.stem_shape = tuple(maps.shape[1:])
            if self.shift >= (cells := maps.shape[1]):
                raise InputError(f"shift must be below {cells}, the side of the stem's map")
            self.tokens, self.width = self._encode(maps).shape[1:]

    @torch.no_grad()
    def _runs_in_order(self, staged: nn.Sequential) -> bool:
        image = torch.linspace(-1, 1, 3 * self.side**2).view(1, 3, self.side, self.side)
        seen: list[Any] = []
        self.eval()
        try:
            with staged[-1].register_forward_hook(lambda *call: seen.append(call[2].clone())):
                self._backbone_output(image)
                staged(image.contiguous(memory_format=torch.channels_last))
        except (AttributeError, RuntimeError, TypeError, ValueError):
            return False
        is_map = len(seen) == 2 and seen[0].ndim == 4 and not self.conventions.channels_last
        return is_map and torch.equal(*seen)

    def stem_maps(self, images: Tensor) -> Tensor:
        """(…, side, side) → (…, rows, columns, channels)."""
        x = self._normalised(images).contiguous(memory_format=torch.channels_last)
        for stage in list(self.backbone.children())[: self.first]:
            x = stage(x)
        return x.permute(0, 2, 3, 1).half().unflatten(0, images.shape[:-2])

    def cached_maps(self, studies: Studies, runtime: Runtime) -> NDArray[np.float16]:
        """`stem_maps`, row for row with `studies.pixels`."""
        stem = nn.ModuleList(list(self.to(runtime.device).backbone.children())[: self.first])
        key = digest(
            "stem", weights_digest(stem), self.side, vars(self.conventions), *self.behaviour
        )
        return cached_features(
            studies, self.stem_maps, self.side, self.stem_shape, key, "frozen layers", runtime
        )

    def _encode(self, images: Tensor) -> Tensor:
        maps = images if images.dtype == torch.float16 else self.stem_maps(images)
        x, side = maps.flatten(0, -4), maps.shape[-2] - self.shift
        if self.training and self.shift:
            x = random_crops(x, side, flip=False)
        else:
            x = x.narrow(1, self.shift // 2, side).narrow(2, self.shift // 2, side)
        x = x.float().permute(0, 3, 1, 2)
        for stage in list(self.backbone.children())[self.first :]:
            x = stage(x)
        return self._tokens(x).unflatten(0, maps.shape[:-3])


def tuned_encoder(
    config: TuningConfig,
    conventions: Conventions | None = None,
    views: int = 1,
    make: Maker | None = None,
) -> TunedEncoder:
    kind = StagedEncoder if config.last_layer else TunedEncoder
    return kind(config, conventions, views, make)
