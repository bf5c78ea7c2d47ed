"""PNG, JPEG and DICOM files as grey squares."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from metrics.base.errors import InputError, one_line

SIDE = 256


def read_image(path: Path | str, side: int = SIDE) -> NDArray[np.uint8]:
    """A grey side × side picture; the aspect ratio is not kept."""
    try:
        with Path(path).open("rb") as file:
            if file.read(132)[128:] == b"DICM":  # exported DICOM files often have no suffix
                image = _dicom(Path(path))
            else:
                opened = Image.open(file)
                opened.draft(None, (2 * side, 2 * side))  # a large JPEG decodes at reduced size
                image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16 bit, which convert() would clip to white
                image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
            return np.asarray(image.convert("L").resize((side, side), Image.Resampling.BILINEAR))
    except Image.UnidentifiedImageError as error:
        raise InputError(f"cannot read the image {path}: not PNG, JPEG or DICOM") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or one_line(error)
        raise InputError(f"cannot read the image {path}: {reason}") from error


def _dicom(path: Path) -> Image.Image:
    """As a viewer shows it: the modality and VOI tables applied, and MONOCHROME1 then inverted."""
    try:
        import pydicom
        from pydicom.pixels import apply_modality_lut, apply_voi_lut
    except ImportError as error:
        raise ValueError("DICOM needs the dicom extra: pip install pydicom") from error
    try:
        with warnings.catch_warnings(action="ignore"):  # about tags, which are not our concern
            content = pydicom.dcmread(path)
            pixels = content.pixel_array
            if content.SamplesPerPixel > 1:
                return Image.fromarray(pixels)
            if pixels.ndim != 2 or content.BitsStored > 16:
                raise ValueError("it is not a single picture of at most 16 bits")
            # The tables are applied to every value that could be stored, so that black and white
            # are those of the window, whatever this picture's own extremes are.
            lowest = -(1 << content.BitsStored - 1) if content.PixelRepresentation else 0
            values = np.arange(lowest, lowest + (1 << content.BitsStored), dtype=np.int32)
            shades = apply_voi_lut(apply_modality_lut(values, content), content).astype(float)
            inverted = content.PhotometricInterpretation == "MONOCHROME1"
    except Exception as error:  # pydicom and each of its decoders raise their own kinds
        raise ValueError(one_line(error)) from error
    shades = (shades - shades.min()) / (np.ptp(shades) or 1)
    table = np.rint(255 * (1 - shades if inverted else shades)).astype(np.uint8)
    return Image.fromarray(table.take(pixels.astype(np.int32) - lowest, mode="clip"))
