"""The settings that choose an image encoder."""

from dataclasses import dataclass
from typing import Any

from metrics.base.settings import Config, setting


@dataclass(frozen=True)
class EncoderConfig(Config):
    encoder: str = setting("timm/resnet101.tv_in1k", "hub name, folder, or builtin", weights=True)
    encoder_pretrained: bool = setting(True, "false starts the encoder from random weights")
    image_size: int = setting(224, "side of the encoder's input, in pixels", 16, 1024)
    grid: int = setting(0, "average the patches down to grid × grid; 0 keeps them all", 0)


TINY_ENCODER: dict[str, Any] = {"encoder": "builtin", "encoder_pretrained": False, "image_size": 64}
