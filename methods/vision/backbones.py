"""The networks behind an encoder's name: our small one, timm's and transformers'."""

from pathlib import Path

import torch
from torch import Tensor, nn

from methods.pretrained import cached_weights, transformers_model
from metrics.base.files import read_json

BUILT_IN = "builtin"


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
    return transformers_model(name, pretrained)


def timm_source(name: str) -> str | None:
    """What timm calls this hub name or folder, or None if it is not a timm model."""
    config = Path(name) / "config.json"
    if config.is_file():
        return f"local-dir:{name}" if "architecture" in read_json(config) else None
    return name.removeprefix("timm/") if name.startswith("timm/") else None


def timm_model(source: str, pretrained: bool) -> nn.Module:
    import timm

    overlay = None
    if pretrained and source.startswith("local-dir:"):
        # Left to itself, timm gives this file to torch.load, which torch 2.11 cannot read it with.
        weights = Path(source.removeprefix("local-dir:")) / "model.safetensors"
        if weights.is_file():
            overlay = {"source": "", "file": str(weights), "custom_load": False}
    elif pretrained:
        # Left to itself, timm asks the hub for a newer file before it reads the cached one.
        repository = getattr(timm.models.get_pretrained_cfg(source), "hf_hub_id", None)
        if repository and (file := cached_weights(repository)):
            overlay = {"file": str(file), "custom_load": False}
    return timm.create_model(
        source, pretrained=pretrained, pretrained_cfg_overlay=overlay, num_classes=0
    )
