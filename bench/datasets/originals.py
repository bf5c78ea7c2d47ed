"""Images at their own size, each with a digest of its file, and decoded only when opened."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.datasets.image_cache import cache_file, checksums, read_each
from bench.datasets.images import first_version, read_grey, read_image
from methods.interface import Original, Runtime, Studies
from metrics.base.cache import cached_array
from metrics.base.storage import digest, file_digest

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

    def compute(start: int, stop: int) -> NDArray[np.uint64]:
        found = read_each(original_of_file, paths, runtime, start, stop)
        return np.array([original.checksum for original in found], np.uint64)

    file = cache_file(paths, runtime, "-files.u64")
    progress = partial(runtime.progress, "checking images")
    sums = cached_array(file, (len(paths),), np.uint64, compute, _CHUNK, progress)
    files = {
        name: _File(checksum, path)
        for name, path, checksum in zip(names, paths, sums.tolist(), strict=True)
    }
    return [tuple(files[name] for name in dict.fromkeys(study)) for study in images]
