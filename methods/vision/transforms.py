"""R2Gen's image transforms, on whole batches and on the device that holds them."""

import torch
from torch import Tensor
from torch.nn import functional as F

_CROP = 224 / 256


def resize(pixels: Tensor, side: int) -> Tensor:
    """Evaluation: uint8 (B, views, S, S) → float (B, views, side, side) in [0, 1]."""
    images = pixels.float() / 255
    if images.shape[-1] == side:
        return images
    return F.interpolate(images, (side, side), mode="bilinear", antialias=True)


def augment(pixels: Tensor, side: int, crop: bool, flip: bool) -> Tensor:
    """Training: each view gets its own random crop of 7/8 of the side, and its own flip."""
    full = round(side / _CROP) if crop else side
    images = resize(pixels, full).flatten(0, 1)
    count, device = len(images), images.device
    corner = torch.randint(full - side + 1, (2, count, 1), device=device)
    rows, columns = corner + torch.arange(side, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)[:, None, None]
    return images[each, rows[:, :, None], columns[:, None, :]].unflatten(0, pixels.shape[:2])
