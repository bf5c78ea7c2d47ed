"""PNG, JPEG, TIFF and DICOM files as grey squares."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bench.datasets.dicom import read_dicom
from bench.datasets.greys import to_8_bits
from metrics.base.errors import InputError, one_line

SIDE = 256
IMAGE_VERSION = 2
"""Raised when any file decodes to other greys. A model is always given the version it learnt on.
Version 1 takes every picture to fill its file's range, so that 12-bit data is nearly black."""

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and one of its values


def read_image(
    path: Path | str, side: int = SIDE, version: int = IMAGE_VERSION
) -> NDArray[np.uint8]:
    """A grey side × side picture; the aspect ratio is not kept."""
    return np.asarray(
        _read_grey(path, side, version).resize((side, side), Image.Resampling.BILINEAR)
    )


def read_original(path: Path | str, version: int = IMAGE_VERSION) -> Image.Image:
    """The picture in 8-bit grey, at its own size."""
    return _read_grey(path, None, version)


def _read_grey(path: Path | str, side: int | None, version: int) -> Image.Image:
    if version not in range(1, IMAGE_VERSION + 1):
        raise InputError(f"this release has no image decoding of version {version!r}; upgrade it")
    try:
        with Path(path).open("rb") as file:
            if file.read(132)[128:] == b"DICM":  # exported DICOM files often have no suffix
                image = read_dicom(Path(path), version)
            else:
                image = _read_picture(file, side, version)
            return image.convert("L")
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"cannot read the image {path}: not DICOM, nor a known kind of PNG, JPEG or TIFF"
        ) from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or one_line(error)
        raise InputError(f"cannot read the image {path}: {reason}") from error


def _read_picture(file: IO[bytes], side: int | None, version: int) -> Image.Image:
    opened = Image.open(file)
    if side is not None:
        opened.draft(None, (2 * side, 2 * side))  # a large JPEG decodes at reduced size
    is_16_bit_colour = opened.mode.startswith("RGB") and ";16" in str(opened.tile[:1])
    is_inverted = getattr(opened, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    image = ImageOps.exif_transpose(opened)
    if version == 1:
        if image.mode.startswith("I"):
            return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        return image
    if image.mode.startswith(("I", "F")):  # which convert() would clip
        greys = to_8_bits(np.asarray(image))
        return Image.fromarray(255 - greys if is_inverted else greys)
    if is_16_bit_colour and opened.format in ("PNG", "TIFF"):
        high = np.asarray(image)[..., :3]
        if high.max() < 128:  # the picture does not fill its 16 bits
            return Image.fromarray(to_8_bits(high.astype(np.uint16) * 256 + _low_bytes(file)))
    return image


def _low_bytes(file: IO[bytes]) -> NDArray[np.uint8]:
    """Pillow keeps only the high byte of 16-bit colour, so it is told the opposite byte order."""

    def swapped(arguments: Any) -> Any:
        if not isinstance(arguments, str):
            return (swapped(arguments[0]), *arguments[1:])
        if not re.fullmatch("RGB[AX]?;16[BLN]", arguments):
            raise ValueError("it fills only part of its 16 bits; save it as grey, without alpha")
        return arguments[:-1] + ("L" if arguments.endswith("B") else "B")

    opened = Image.open(file)
    # Tiles are named tuples from Pillow 11, and plain ones before.
    tiles: list[Any] = opened.tile
    tiles[:] = [getattr(tile, "_make", tuple)((*tile[:3], swapped(tile[3]))) for tile in tiles]
    return np.asarray(ImageOps.exif_transpose(opened))[..., :3]
