"""Image encoders behind one shape: a summary token, then a grid of patch tokens."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.pretrained import loading, transformers_model
from metrics.base.files import read_json

BUILT_IN = "builtin"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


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


class ImageEncoder(nn.Module):
    """(…, side, side) grey in [0, 1] → (…, 1 + patches, width).

    Token 0 is a transformer's class token, or the mean patch of a CNN. With `grid` > 0 the patches
    are averaged down to grid × grid.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, pretrained: bool, side: int, grid: int) -> None:
        super().__init__()
        self.grid = grid
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1), False)
        self.register_buffer("deviation", torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1), False)
        with loading("encoder", name):
            self.backbone = _backbone(name, pretrained)
        with loading("image_size", f"{name} at {side} pixels"), torch.no_grad():
            self.tokens, self.width = self.eval()(torch.zeros(1, side, side)).shape[1:]
        self.train()

    def forward(self, images: Tensor) -> Tensor:
        x = (images.flatten(0, -3)[:, None] - self.mean) / self.deviation
        x = x.contiguous(memory_format=torch.channels_last)
        x = getattr(self.backbone, "forward_features", self.backbone)(x)
        x = getattr(x, "last_hidden_state", x)
        if x.ndim == 4:
            summary, patches = x.mean((2, 3)), x
        else:
            side = math.isqrt(x.shape[1])  # the tokens before the square are class and registers
            patches = x[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
            summary = x[:, 0] if x.shape[1] > side * side else x.mean(1)
        if 0 < self.grid < patches.shape[-1]:
            patches = F.adaptive_avg_pool2d(patches, self.grid)
        tokens = torch.cat([summary[:, None], patches.flatten(2).transpose(1, 2)], dim=1)
        return tokens.unflatten(0, images.shape[:-2])


def _backbone(name: str, pretrained: bool) -> nn.Module:
    if name == BUILT_IN:
        return SmallCNN()
    config = Path(name) / "config.json"
    if config.is_file() and "architecture" in read_json(config):
        source = f"local-dir:{name}"
    elif name.startswith("timm/") and not config.is_file():
        source = name.removeprefix("timm/")
    else:
        return transformers_model(name, pretrained)
    import timm

    return timm.create_model(source, pretrained=pretrained, num_classes=0)
