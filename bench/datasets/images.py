"""PNG, JPEG, TIFF and DICOM files as grey pictures, as a viewer shows them."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from metrics.base.errors import InputError, one_line

SIDE = 256
IMAGE_VERSION = 3
"""Raised when any file decodes to other greys; `first_version` must then know such files."""

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and one of its values

_MEANING_OF_EMPTY = {"VOILUTFunction": "LINEAR", "RescaleSlope": 1, "RescaleIntercept": 0}

_FULL = 65535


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


@contextmanager
def dicom_file(path: Path | str, with_pixels: bool) -> Iterator[Any]:
    """The file's content. Whatever goes wrong while it is in use raises `ValueError`."""
    try:
        import pydicom
    except ImportError as error:
        raise ValueError("DICOM needs the dicom extra: pip install pydicom") from error
    try:
        with warnings.catch_warnings(action="ignore"):  # about tags, which are not our concern
            content = pydicom.dcmread(path, stop_before_pixels=not with_pixels)
            _mend_tags(content)
            yield content
    except Exception as error:  # pydicom and each of its decoders raise their own kinds
        raise ValueError(one_line(error)) from error


def dicom_version(content: Any) -> int:
    if content.get("RescaleSlope", 1) < 0 and _has_window(content):
        return 3
    if _is_inverted(content) and content.PhotometricInterpretation == "MONOCHROME2":
        return 3
    is_inferred = content.BitsStored > 8 and not _has_window(content)
    return 2 if is_inferred or _voi_table(content) is not None else 1


def dicom_picture(content: Any) -> NDArray[np.uint8]:
    """As a viewer shows it: the modality and VOI tables applied, and MONOCHROME1 inverted."""
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    pixels, is_colour = content.pixel_array, content.SamplesPerPixel > 1
    if pixels.ndim != (3 if is_colour else 2) or content.get("BitsStored", 32) > 16:
        raise ValueError("it is not a single picture of at most 16 bits")
    if is_colour:
        return pixels if pixels.dtype == np.uint8 else to_8_bits(pixels)
    if content.get("RescaleSlope") == 0:
        raise ValueError("its RescaleSlope is 0, which makes every pixel the same")
    table = _voi_table(content)

    # The tables are applied to every value that could be stored, so that black and white are
    # those of the window, whatever this picture's own extremes are.
    lowest = -(1 << content.BitsStored - 1) if content.PixelRepresentation else 0
    highest = lowest + (1 << content.BitsStored) - 1
    if content.BitsStored > 8 and table is None and not _has_window(content):
        lowest, white = map(int, black_and_white(pixels))
        highest = min(highest, white)
    values = apply_modality_lut(np.arange(lowest, highest + 1, dtype=np.int32), content)
    if table is not None:
        shades = _look_up(values, table, content.original_encoding[1])
    else:
        # pydicom rescales the window's output too, which a negative slope would turn over.
        if content.get("RescaleSlope", 1) < 0:
            del content.RescaleSlope
        shades = apply_voi_lut(values, content).astype(float)
    shades = (shades - shades.min()) / (np.ptp(shades) or 1)
    if _is_inverted(content):
        shades = 1 - shades
    greys = np.rint(255 * shades).astype(np.uint8)
    return greys.take(pixels.astype(np.int32) - lowest, mode="clip")


def _mend_tags(content: Any) -> None:
    """Anonymisers leave tags empty, and some writers give a width of 0 for no window."""
    for tag, value in _MEANING_OF_EMPTY.items():
        if tag in content and content[tag].is_empty:
            setattr(content, tag, value)
    if "WindowWidth" in content and not content.WindowWidth:
        del content.WindowWidth


def _is_inverted(content: Any) -> bool:
    """A file that says both means one inversion."""
    is_inverse = content.get("PresentationLUTShape") == "INVERSE"
    return bool(is_inverse or content.PhotometricInterpretation == "MONOCHROME1")


def _has_window(content: Any) -> bool:
    return content.get("WindowCenter") is not None and content.get("WindowWidth") is not None


def _voi_table(content: Any) -> Any:
    for item in (content.get("VOILUTSequence") or [])[:1]:
        if item.get("LUTDescriptor") is not None and item.get("LUTData") is not None:
            return item
    return None


def _look_up(values: NDArray[Any], table: Any, is_little_endian: bool) -> NDArray[np.float64]:
    """In place of pydicom's, whose index into a table of 8-bit entries wraps round at 256."""
    count, first, _ = table.LUTDescriptor
    count, entries = count or 2**16, table.LUTData
    if isinstance(entries, bytes):
        words = "<u2" if is_little_endian else ">u2"
        entries = np.frombuffer(entries, words if len(entries) >= 2 * count else "u1", count)
    rows = np.clip(values.astype(float) - first, 0, count - 1).astype(int)
    return np.asarray(entries, float)[rows]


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
