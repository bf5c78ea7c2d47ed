"""The settings that choose an image encoder, and fine-tune it."""

from dataclasses import dataclass
from typing import Any, Literal

from metrics.base.settings import Config, setting


@dataclass(frozen=True)
class EncoderConfig(Config):
    encoder: str = setting("timm/resnet101.tv_in1k", "hub name, folder, or builtin", weights=True)
    encoder_pretrained: bool = setting(True, "false starts the encoder from random weights")
    image_size: int = setting(224, "side of the encoder's input, in pixels", 16, 1024)
    grid: int = setting(0, "average the patches down to grid × grid; 0 keeps them all", 0)


@dataclass(frozen=True, kw_only=True)
class TuningConfig(Config):
    """How an encoder is fine-tuned."""

    view: Literal["all", "frontal"] = setting(
        "all", "frontal reads only each study's most symmetric image", added=True
    )
    tune_from: str = setting("", "the encoder's first layer to train; empty for all", added=True)
    jitter: float = setting(
        0.0, "strength of random zooms, turns, shifts and changes of brightness", 0, 3, added=True
    )
    centre_features: bool = setting(False, "batch-normalise the encoder's output", added=True)
    cpu_bf16: bool = setting(False, "train the encoder in bf16 on a CPU that has it", added=True)


COMPACT_ENCODER: dict[str, Any] = {
    "encoder": "timm/resnet18.a1_in1k",
    "image_size": 128,
    "view": "frontal",
    "tune_from": "layer2",
    "jitter": 1.0,
    "centre_features": True,
    "cpu_bf16": True,
}
TINY_ENCODER: dict[str, Any] = {"encoder": "builtin", "encoder_pretrained": False, "image_size": 64}
