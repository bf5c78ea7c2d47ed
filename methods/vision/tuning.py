"""An image encoder that is being fine-tuned: which layers train, and at what precision."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.training.device import has_bf16
from methods.vision.config import EncoderConfig, TuningConfig
from methods.vision.conventions import Conventions
from methods.vision.encoders import ImageEncoder
from metrics.base.errors import InputError


def cpu_has_bf16() -> bool:
    """Without these instructions torch emulates bf16, which is slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()


def tuning_precision(device: str, cpu_bf16: bool) -> str:
    """What a network trains in, given its encoder's `cpu_bf16`."""
    if has_bf16(device):
        return "bf16"
    return "bf16 encoder" if cpu_bf16 and device == "cpu" and cpu_has_bf16() else "fp32"


class TunedEncoder(ImageEncoder):
    def __init__(
        self,
        config: EncoderConfig,
        tuning: TuningConfig,
        pretrained: bool,
        conventions: Conventions | None = None,
        views: int = 1,
    ) -> None:
        self.stem: list[str] = []
        super().__init__(config.encoder, pretrained, config.image_size, config.grid, conventions)
        self.cpu_bf16 = tuning.cpu_bf16
        self._prepare_backbone(config, tuning)
        # Chest films are so alike that a decoder would learn the common report long before it
        # learnt to read the small part of the features that tells them apart.
        size = self.width * (views * self.tokens if tuning.centre_by == "position" else 1)
        self.centre = nn.BatchNorm1d(size, affine=False) if tuning.centre_features else None
        if tuning.tune_from:
            self._freeze_before(tuning.tune_from, config.encoder)
        self.train()

    def _prepare_backbone(self, config: EncoderConfig, tuning: TuningConfig) -> None:
        """A subclass may change `backbone` here, with `tokens` and `width`."""

    def _freeze_before(self, first: str, encoder: str) -> None:
        layers = [name for name, _ in self.backbone.named_modules() if name]
        if first not in layers:
            top = [n for n, layer in self.backbone.named_children() if list(layer.parameters())]
            raise InputError(
                f"tune_from={first}: {encoder} has no such layer; name one of {', '.join(top)}, "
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
