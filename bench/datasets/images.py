"""PNG, JPEG, TIFF and DICOM files as grey squares."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from bench.datasets.dicom import dicom_file, dicom_picture, dicom_version
from bench.datasets.greys import to_8_bits
from metrics.base.errors import InputError, one_line

SIDE = 256
IMAGE_VERSION = 2
"""Raised when any file decodes to other greys; `first_version` must then know such files."""

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and one of its values


def read_image(path: Path | str, side: int = SIDE) -> NDArray[np.uint8]:
    """A grey side × side picture; the aspect ratio is not kept."""
    return np.asarray(read_grey(path, side).resize((side, side), Image.Resampling.BILINEAR))


def read_grey(path: Path | str, side: int | None = None) -> Image.Image:
    """The picture in 8-bit grey, at its own size or at any that is large enough for `side`."""
    with opened_image(path) as file:
        if not is_dicom(file):
            return _read_picture(file, side).convert("L")
        with dicom_file(path, with_pixels=True) as content:
            return Image.fromarray(dicom_picture(content)).convert("L")


def first_version(path: Path | str) -> int:
    """The oldest `IMAGE_VERSION` that gave this file today's greys. Only its header is read."""
    with opened_image(path) as file:
        if is_dicom(file):
            with dicom_file(path, with_pixels=False) as content:
                return dicom_version(content)
        opened = Image.open(file)
        return 2 if opened.mode.startswith(("I", "F")) or _is_16_bit_colour(opened) else 1


def require_decoding(paths: Iterable[Path | str], version: int) -> None:
    """Raise unless these files get the greys that a model of this `IMAGE_VERSION` learnt on."""
    if version > IMAGE_VERSION:
        raise InputError(f"this release has no image decoding of version {version}; upgrade it")
    for path in paths if version < IMAGE_VERSION else ():
        if first_version(path) > version:
            raise InputError(
                f"the release that trained this model decoded images like {path} to other greys; "
                "train the model again, or convert the images to 8-bit PNG"
            )


@contextmanager
def opened_image(path: Path | str) -> Iterator[IO[bytes]]:
    """The open file. Whatever goes wrong in reading it raises an `InputError` that names it."""
    try:
        with Path(path).open("rb") as file:
            yield file
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"cannot read the image {path}: not DICOM, nor a known kind of PNG, JPEG or TIFF"
        ) from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or one_line(error)
        raise InputError(f"cannot read the image {path}: {reason}") from error


def is_dicom(file: IO[bytes]) -> bool:
    return file.read(132)[128:] == b"DICM"  # exported DICOM files often have no suffix


def _is_16_bit_colour(opened: ImageFile.ImageFile) -> bool:
    return opened.mode.startswith("RGB") and ";16" in str(opened.tile[:1])


def _read_picture(file: IO[bytes], side: int | None) -> Image.Image:
    opened = Image.open(file)
    if side is not None:
        opened.draft(None, (2 * side, 2 * side))  # a large JPEG decodes at reduced size
    is_16_bit_colour = _is_16_bit_colour(opened)
    is_inverted = getattr(opened, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    image = ImageOps.exif_transpose(opened)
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
