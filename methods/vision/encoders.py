"""Image encoders behind one shape: a summary token, then a grid of patch tokens."""

import json
import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metrics.base.errors import InputError
from metrics.base.files import read_json, read_text
from metrics.base.hub import (
    bare_model,
    cached_folder,
    loading,
    model_folder,
    optional_file,
    weight_files,
)
from metrics.base.storage import digest, replacing, write_text

Channels = tuple[float, ...]
Maker = Callable[[bool], nn.Module]
"""A plug-in's `make_encoder`."""
BUILT_IN = "builtin"
_PATH_KEYS = ("_name_or_path", "file")


class SmallCNN(nn.Module):
    """Three strided stages with coordinate channels, small enough to train on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride in ((3, 24, 4, 4), (24, 48, 3, 2), (48, 96, 3, 2)):
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel % 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        # Centred outputs: after a ReLU, what all pictures share would drown what sets one apart.
        self.stages = nn.Sequential(*layers, nn.BatchNorm2d(outputs))

    def forward(self, images: Tensor) -> Tensor:
        grey = images[:, :1]
        ramp = torch.linspace(-1, 1, grey.shape[-1], device=grey.device)
        return self.stages(
            torch.cat([grey, ramp.expand_as(grey), ramp[:, None].expand_as(grey)], dim=1)
        )


def load_backbone(name: str, pretrained: bool) -> nn.Module:
    if name == BUILT_IN:
        return SmallCNN()
    if source := timm_source(name):
        return timm_model(source, pretrained)
    return bare_model(name, pretrained)


def timm_source(name: str) -> str | None:
    """What timm calls this hub name or folder, or None if it is not a timm model."""
    config = Path(name) / "config.json"
    if config.is_file():
        return f"local-dir:{name}" if "architecture" in read_json(config) else None
    return name.removeprefix("timm/") if name.startswith("timm/") else None


def timm_model(source: str, pretrained: bool) -> nn.Module:
    import timm

    # Left to itself, timm asks the hub for a newer file before it reads the cached one, and gives a
    # folder's to torch.load, which torch 2.11 cannot read it with.
    overlay, folder = None, None
    if source.startswith("local-dir:"):
        folder = Path(source.removeprefix("local-dir:"))
    elif repository := getattr(timm.models.get_pretrained_cfg(source), "hf_hub_id", None):
        folder = cached_folder(repository)
    if pretrained and folder and (files := weight_files(folder)):
        overlay = {"source": "", "file": str(files[0]), "custom_load": False}
    return timm.create_model(
        source, pretrained=pretrained, pretrained_cfg_overlay=overlay, num_classes=0
    )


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
        config, layout = backbone.pretrained_cfg, getattr(backbone, "output_fmt", None)
        return Conventions(_channels(config["mean"]), _channels(config["std"]), layout == "NHWC")
    stated = _KNOWN[name] if name in _KNOWN and not Path(name).is_dir() else _of_preprocessor(name)
    # transformers declares no layout, but the map of a square image is square.
    channels_last = output.ndim == 4 and output.shape[1] == output.shape[2] != output.shape[3]
    return Conventions(stated.mean, stated.deviation, channels_last)


def _of_preprocessor(name: str) -> Conventions:
    """The normalisation that a transformers model states, or ImageNet's if it has no such file."""
    config = None
    if path := optional_file(name, "preprocessor_config.json"):
        config = read_json(path)
    elif path := optional_file(name, "processor_config.json"):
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


class ImageEncoder(nn.Module):
    """(…, side, side) grey in [0, 1] → (…, 1 + patches, width).

    Token 0 is a transformer's class token, or the mean patch of a CNN. With `grid` > 0 the patches
    are averaged down to grid × grid. `conventions` are a stored model's; a new one takes the
    encoder's own. With no `name`, `make` supplies the backbone.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        name: str,
        pretrained: bool,
        side: int,
        grid: int,
        conventions: Conventions | None = None,
        make: Maker | None = None,
    ) -> None:
        super().__init__()
        self.name, self.title, self.grid = name, name or "the method's encoder", grid
        self.behaviour: list[str] = []
        """For cache keys. A plug-in's code may change while its weights stay the same."""
        if make and not name:
            self.backbone, self.conventions = make(pretrained), Conventions()
            output = self._trial_output(side)
            self.behaviour.append(digest(output.tolist()))
            self.tokens, self.width = self._tokens(output).shape[1:]
        else:
            self._load(pretrained, side, conventions)
        for key in ("mean", "deviation"):
            values = torch.tensor(getattr(self.conventions, key))
            self.register_buffer(key, values.view(3, 1, 1), persistent=False)
        self.train()

    def _load(self, pretrained: bool, side: int, conventions: Conventions | None) -> None:
        with loading("encoder", self.name):
            self.backbone = load_backbone(self.name, pretrained)
        with loading("image_size", f"{self.name} at {side} pixels"):
            output = self._trial_output(side)
        with loading("encoder", self.name):
            self.conventions = conventions or own_conventions(self.name, self.backbone, output)
            self.tokens, self.width = self._tokens(output).shape[1:]

    @torch.no_grad()
    def _trial_output(self, side: int) -> Tensor:
        image = torch.linspace(-2, 2, 3 * side**2).view(1, 3, side, side)
        output = self.eval()._backbone_output(image)
        if not isinstance(output, Tensor) or output.ndim not in (3, 4):
            raise InputError(
                "an encoder must give a map (B, channels, rows, columns) or tokens "
                "(B, tokens, channels); leave out its pooling and its classifier"
            )
        return output

    def save(self, folder: Path, with_weights: bool = False) -> dict[str, Any]:
        """Copy into `folder` what another machine needs to build it, for `saved_source` to find,
        and return its entries for `model.json`. Weights that the hub has are left to it, and timm
        knows its own architectures."""
        entries = {"encoder_conventions": asdict(self.conventions)}
        if self.name in ("", BUILT_IN):
            return entries
        if not Path(self.name).is_dir() and (with_weights or timm_source(self.name)):
            return entries
        source = model_folder(self.name, with_weights=False, needs=())
        config = json.loads(
            read_text(source / "config.json"),
            object_hook=lambda part: {k: v for k, v in part.items() if k not in _PATH_KEYS},
        )
        write_text(folder / "config.json", json.dumps(config, indent=1))
        for file in [*weight_files(source), *source.glob("*.index.json")] if with_weights else ():
            with replacing(folder / file.name) as partial:
                shutil.copyfile(file, partial)
        return entries

    def forward(self, images: Tensor) -> Tensor:
        output = self._backbone_output(self._normalised(images))
        return self._tokens(output).unflatten(0, images.shape[:-2])

    def _normalised(self, images: Tensor) -> Tensor:
        return (images.flatten(0, -3)[:, None] - self.mean) / self.deviation

    def _backbone_output(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        x = getattr(self.backbone, "forward_features", self.backbone)(x)
        return getattr(x, "last_hidden_state", x)

    def _tokens(self, x: Tensor) -> Tensor:
        if x.ndim == 4:
            patches = x.permute(0, 3, 1, 2) if self.conventions.channels_last else x
            summary = patches.mean((2, 3))
        else:
            side = math.isqrt(x.shape[1])  # the tokens before the square are class and registers
            patches = x[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
            summary = x[:, 0] if x.shape[1] > side * side else x.mean(1)
        if 0 < self.grid < patches.shape[-1]:
            pool = pool_by_slices if patches.device.type == "mps" else F.adaptive_avg_pool2d
            patches = pool(patches, self.grid)
        return torch.cat([summary[:, None], patches.flatten(2).transpose(1, 2)], dim=1)


def saved_source(folder: Path, name: str) -> str:
    """What to build a saved model's encoder `name` from."""
    return str(folder) if folder.is_dir() else name


def pool_by_slices(patches: Tensor, grid: int) -> Tensor:
    """`adaptive_avg_pool2d`, which Apple's GPUs have only where `grid` divides the side."""
    for axis in (2, 3):
        side = patches.shape[axis]
        bounds = [(i * side // grid, math.ceil((i + 1) * side / grid)) for i in range(grid)]
        means = [patches.narrow(axis, start, stop - start).mean(axis) for start, stop in bounds]
        patches = torch.stack(means, axis)
    return patches
