"""Image encoders behind one shape: a summary token, then a grid of patch tokens."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.pretrained import loading
from methods.vision.backbones import load_backbone
from methods.vision.conventions import Conventions, own_conventions


class ImageEncoder(nn.Module):
    """(…, side, side) grey in [0, 1] → (…, 1 + patches, width).

    Token 0 is a transformer's class token, or the mean patch of a CNN. With `grid` > 0 the patches
    are averaged down to grid × grid. `conventions` are a stored model's; a new one takes the
    encoder's own.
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
    ) -> None:
        super().__init__()
        self.grid = grid
        with loading("encoder", name):
            self.backbone = load_backbone(name, pretrained)
        with loading("image_size", f"{name} at {side} pixels"), torch.no_grad():
            output = self.eval()._backbone_output(torch.zeros(1, 3, side, side))
        with loading("encoder", name):
            self.conventions = conventions or own_conventions(name, self.backbone, output)
            self.tokens, self.width = self._tokens(output).shape[1:]
        for key in ("mean", "deviation"):
            values = torch.tensor(getattr(self.conventions, key))
            self.register_buffer(key, values.view(3, 1, 1), persistent=False)
        self.train()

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


def pool_by_slices(patches: Tensor, grid: int) -> Tensor:
    """`adaptive_avg_pool2d`, which Apple's GPUs have only where `grid` divides the side."""
    for axis in (2, 3):
        side = patches.shape[axis]
        bounds = [(i * side // grid, math.ceil((i + 1) * side / grid)) for i in range(grid)]
        means = [patches.narrow(axis, start, stop - start).mean(axis) for start, stop in bounds]
        patches = torch.stack(means, axis)
    return patches
