"""Pictures of more than 8 bits, whose files seldom say how much of their range they use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FULL = 65535


def black_and_white(pixels: NDArray[Any]) -> tuple[float, float]:
    """The values that stand for black and for white.

    Whole numbers run from 0 to the top of the fewest bits that hold them, so that 12-bit data in a
    16-bit file is not dark, and pictures of one depth keep their relative brightness.
    """
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some of its pixels are NaN or infinite")
    is_float = pixels.dtype.kind == "f"
    if is_float and low >= 0 and high <= 1:
        return 0, 1
    if low < 0 or (is_float and (pixels % 1).any()):
        return low, high
    if high % 257 == 0 and high <= _FULL and not (pixels % 257).any():
        return 0, _FULL  # an 8-bit picture, widened
    if high == _FULL:  # a burnt-in label or a border says nothing of the rest
        high = float(pixels.max(where=pixels < _FULL, initial=0))
    return 0, 2 ** max(int(high).bit_length(), 8) - 1


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    black, white = black_and_white(pixels)
    shades = (pixels.astype(np.float64) - black) * (255 / ((white - black) or 1))
    return np.rint(shades.clip(0, 255)).astype(np.uint8)
