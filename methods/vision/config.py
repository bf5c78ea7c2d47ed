"""The settings that choose an image encoder, and fine-tune it."""

from dataclasses import dataclass
from typing import Any, Literal

from metrics.base.errors import InputError
from metrics.base.settings import Config, setting


@dataclass(frozen=True)
class EncoderConfig(Config):
    encoder: str = setting("timm/resnet101.tv_in1k", "hub name, folder, or builtin", weights=True)
    encoder_pretrained: bool = setting(True, "false starts the encoder from random weights")
    image_size: int = setting(224, "side of the encoder's input, in pixels", 16, 1024)
    grid: int = setting(0, "average the patches down to grid × grid; 0 keeps them all", 0)


@dataclass(frozen=True, kw_only=True)
class TuningConfig(EncoderConfig):
    """How an encoder is fine-tuned."""

    view: Literal["all", "frontal", "frontal_first"] = setting(
        "all", "a study's most symmetric image may be read alone, or first", added=True
    )
    tune_from: str = setting("", "the encoder's first layer to train; empty for all", added=True)
    last_layer: str = setting("", "end a CNN at this stage; empty for all of it", added=True)
    shift: int = setting(
        0, "with last_layer: cells to crop at random from the frozen layers' map", 0, added=True
    )
    jitter: float = setting(
        0.0, "strength of random zooms, turns, shifts and changes of brightness", 0, 3, added=True
    )
    centre_features: bool = setting(False, "batch-normalise the encoder's output", added=True)
    centre_by: Literal["channel", "position"] = setting(
        "channel", "position gives each view and token statistics of its own", added=True
    )
    cpu_bf16: bool = setting(False, "train the encoder in bf16 on a CPU that has it", added=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shift and not self.last_layer:
            raise InputError("shift needs last_layer; name a stage of the CNN, or --set shift=0")


COMPACT_TUNING: dict[str, Any] = {
    "tune_from": "layer3",
    "last_layer": "layer3",
    "shift": 2,
    "centre_features": True,
    "cpu_bf16": True,
}
COMPACT_ENCODER: dict[str, Any] = COMPACT_TUNING | {
    "encoder": "timm/resnet18.a1_in1k",
    "image_size": 144,
    "grid": 2,
    "view": "frontal_first",
    "centre_by": "position",
}
TINY_ENCODER: dict[str, Any] = {"encoder": "builtin", "encoder_pretrained": False, "image_size": 64}
