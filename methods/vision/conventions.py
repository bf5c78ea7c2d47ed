"""What an encoder expects of its input, and how it lays out its output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from methods.pretrained import model_file
from methods.vision.backbones import BUILT_IN, timm_source
from metrics.base.files import read_json

Channels = tuple[float, ...]


@dataclass(frozen=True)
class Conventions:
    """The defaults are ImageNet's."""

    mean: Channels = (0.485, 0.456, 0.406)
    deviation: Channels = (0.229, 0.224, 0.225)
    """With `mean`, for each of three channels in [0, 1]."""
    channels_last: bool = False
    """Whether a map of features comes as (B, height, width, channels)."""

    @classmethod
    def stored_in(cls, model: Mapping[str, Any]) -> "Conventions":
        """Those of a `model.json`, where `asdict` of them stands under `encoder_conventions`."""
        stored = model["encoder_conventions"]
        return cls(tuple(stored["mean"]), tuple(stored["deviation"]), stored["channels_last"])


# As these models' preprocessor_config.json has it. They are the presets' encoders, which so load
# from a cache that holds their weights alone.
_KNOWN = {
    "facebook/dinov2-small": Conventions(),
    "microsoft/resnet-50": Conventions(),
    "google/vit-base-patch16-224": Conventions((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
}


def own_conventions(name: str, backbone: Any, output: Tensor) -> Conventions:
    """Those of the encoder `name`, built as `backbone`, which gave `output` for a square image."""
    if name == BUILT_IN:
        return Conventions()
    if timm_source(name):
        return _of_timm(backbone)
    stated = _KNOWN[name] if name in _KNOWN and not Path(name).is_dir() else _of_preprocessor(name)
    # transformers declares no layout, but the map of a square image is square.
    channels_last = output.ndim == 4 and output.shape[1] == output.shape[2] != output.shape[3]
    return Conventions(stated.mean, stated.deviation, channels_last)


def _of_timm(backbone: Any) -> Conventions:
    config = backbone.pretrained_cfg
    channels_last = getattr(backbone, "output_fmt", None) == "NHWC"
    return Conventions(_channels(config["mean"]), _channels(config["std"]), channels_last)


def _of_preprocessor(name: str) -> Conventions:
    """The normalisation that a transformers model states, or ImageNet's if it has no such file."""
    config = None
    if path := model_file(name, "preprocessor_config.json"):
        config = read_json(path)
    elif path := model_file(name, "processor_config.json"):
        config = read_json(path).get("image_processor")
    if config is None:
        return Conventions()
    mean, deviation = config.get("image_mean"), config.get("image_std")
    if mean is None or deviation is None or config.get("do_normalize") is False:
        mean, deviation = 0.0, 1.0
    # It takes pixels from 0 to 255, and ours are from 0 to 1.
    scale = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    return Conventions(_channels(mean, scale), _channels(deviation, scale))


def _channels(values: float | Sequence[float], scale: float = 1) -> Channels:
    """Rounded to what float32 can tell apart, since some files give 0.485 as 0.48500001430."""
    return tuple(float(str(np.float32(value / scale))) for value in np.broadcast_to(values, 3))
