"""Image transforms, on whole batches and on the device that holds them."""

import math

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
    """R2Gen's: each view gets its own random crop of 7/8 of the side, and its own flip."""
    full = round(side / _CROP) if crop else side
    images = resize(pixels, full).flatten(0, 1)
    return random_crops(images, side, flip).unflatten(0, pixels.shape[:2])


def random_crops(images: Tensor, side: int, flip: bool) -> Tensor:
    """(N, full, full, …) → (N, side, side, …), each from a place of its own."""
    count, full, device = len(images), images.shape[1], images.device
    corner = torch.randint(full - side + 1, (2, count, 1), device=device)
    rows, columns = corner + torch.arange(side, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)[:, None, None]
    return images[each, rows[:, :, None], columns[:, None, :]]


def jitter(images: Tensor, strength: float) -> Tensor:
    """Each of (B, views, side, side) in [0, 1], moved and lit at random.

    At strength 1 that is up to 8% of zoom, 7° of turn, 4% of shift, 20% of contrast and 10% of
    brightness. The zoom is small and has no stretch, since a heart's size is a finding.
    """
    flat = images.flatten(0, 1)[:, None]
    draws = strength * (2 * torch.rand(6, len(flat), device=flat.device) - 1)
    zoom, angle = 1 + 0.08 * draws[0], math.radians(7) * draws[1]
    cosine, sine = zoom * angle.cos(), zoom * angle.sin()
    rows = (cosine, -sine, 0.08 * draws[2], sine, cosine, 0.08 * draws[3])
    grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(flat.shape), align_corners=False)
    moved = F.grid_sample(flat, grid, align_corners=False)
    contrast, brightness = draws[4:, :, None, None, None]
    lit = (moved - 0.5) * (1 + 0.2 * contrast) + 0.5 + 0.1 * brightness
    return lit.clamp(0, 1).view(images.shape)
