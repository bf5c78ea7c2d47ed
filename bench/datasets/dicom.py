"""A DICOM file as a viewer shows it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.datasets.greys import black_and_white, to_8_bits
from metrics.base.errors import one_line

_MEANING_OF_EMPTY = {"VOILUTFunction": "LINEAR", "RescaleSlope": 1, "RescaleIntercept": 0}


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
        shades = apply_voi_lut(values, content).astype(float)
    shades = (shades - shades.min()) / (np.ptp(shades) or 1)
    if content.PhotometricInterpretation == "MONOCHROME1":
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
