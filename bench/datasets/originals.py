"""Images at their own size, each with a digest of its file, and decoded only when opened."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.datasets.image_cache import BadImages, checksums
from bench.datasets.images import IMAGE_VERSION, first_version, read_grey, read_image
from methods.interface import Original, Runtime, Studies
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError
from metrics.base.storage import cached_array, digest, file_digest

Originals = list[tuple[Original, ...]]
"""Each study's views."""

_CHUNK = 256
_TRIAL_SIDE = 32  # so small that a JPEG decodes at an eighth of its size


class _File(NamedTuple):
    checksum: int
    path: str

    def open(self) -> Image.Image:
        return read_grey(self.path)


class _Drawn(NamedTuple):
    checksum: int
    pixels: NDArray[np.uint8]

    def open(self) -> Image.Image:
        return Image.fromarray(self.pixels)


def original_of_file(path: str | Path) -> Original:
    """One file, which is decoded once now so that a bad one is found before any work."""
    read_image(path, _TRIAL_SIDE)
    # Checksums are in runs' identities, which a new version must change only with the greys.
    version = max(2, first_version(path))
    return _File(int(digest(file_digest(Path(path)), version)[:16], 16), str(path))


def originals_of_pixels(studies: Studies) -> Originals:
    """For pictures that have no files."""
    sums = checksums(studies).tolist()
    return [
        tuple(_Drawn(sums[row], studies.pixels[row]) for row in dict.fromkeys(views))
        for views in studies.views.tolist()
    ]


def load_originals(
    root: Path, images: Sequence[Sequence[str | Path]], runtime: Runtime
) -> Originals:
    """From each study's files under `root`. Files that have not changed are not read again."""
    base = str(root.absolute())
    names = list(dict.fromkeys(name for study in images for name in study))
    paths = [os.path.join(base, name) for name in names]  # noqa: PTH118 (faster than pathlib)
    stamps = list(map(_stamp, paths))
    if absent := [path for path, stamp in zip(paths, stamps, strict=True) if stamp is None]:
        _checksums(absent)  # which names them all, before hours of reading the rest
    sums = cached_array(
        (runtime.cache or cache_folder())
        / "images"
        / f"{digest(paths, stamps, IMAGE_VERSION)[:32]}.u64",
        (len(paths),),
        np.uint64,
        lambda start, stop: _checksums(paths[start:stop]),
        _CHUNK,
        partial(runtime.progress, "checking images"),
    )
    files = {
        name: _File(checksum, path)
        for name, path, checksum in zip(names, paths, sums[:].tolist(), strict=True)
    }
    return [tuple(files[name] for name in dict.fromkeys(study)) for study in images]


def _checksums(paths: Sequence[str]) -> NDArray[np.uint64]:
    faults: dict[str, str] = {}

    def checksum(path: str) -> int:
        try:
            return original_of_file(path).checksum
        except InputError as error:
            faults[path] = str(error)
            return 0

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        sums = list(pool.map(checksum, paths))
    if faults:
        raise BadImages({path: faults[path] for path in paths if path in faults})
    return np.array(sums, np.uint64)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
