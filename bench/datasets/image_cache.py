"""Images, decoded once into memory-mapped files that are named by their content."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from bench.datasets.images import IMAGE_VERSION, SIDE, read_image
from methods.interface import Runtime, Studies
from metrics.base.cache import cache_folder, cached_array, move_array
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest

_log = logging.getLogger(__name__)

_CHUNK = 256
_SUM = np.dtype("<u8")

T = TypeVar("T")


class BadImages(InputError):
    def __init__(self, faults: dict[str, str]) -> None:
        self.faults = faults
        """Each bad file's own message."""
        first, *others = faults
        rest = f"; {len(others)} more cannot be read: {first_few(others, 20)}" if others else ""
        if len(others) > 20:
            rest += " (`data check` lists all)"
        super().__init__(faults[first] + rest)


def in_memory(pixels: NDArray[np.uint8]) -> Studies:
    """Studies from (studies, views, side, side) pictures."""
    count, views, side, _ = pixels.shape
    rows = np.arange(count * views).reshape(count, views)
    key = hashlib.sha256(pixels.tobytes()).hexdigest()
    return Studies(pixels.reshape(-1, side, side), rows, key)


def load_studies(
    root: Path,
    images: Sequence[Sequence[str | Path]],
    views: int,
    runtime: Runtime,
) -> Studies:
    """Studies from each one's files under `root`. One with fewer than `views` repeats them."""
    rows = {name: row for row, name in enumerate(dict.fromkeys(n for s in images for n in s))}
    base = str(root.absolute())
    paths = [os.path.join(base, name) for name in rows]  # noqa: PTH118 (a fifth of pathlib's time)
    staged = cache_file(paths, runtime, "-pixels.partial")

    def decoded(file: Path) -> NDArray[np.uint8]:
        def decode(start: int, stop: int) -> NDArray[np.uint8]:
            return np.stack(read_each(read_image, paths, runtime, start, stop))

        progress = partial(runtime.progress, "decoding images")
        return cached_array(file, (len(paths), SIDE, SIDE), np.uint8, decode, _CHUNK, progress)

    # The pixels are named by their content, so that a dataset that has moved takes no more room.
    # That name is known once they are decoded, and from then on the stored checksums give it.
    with FileLock(staged.with_suffix(".guard")):
        sums = _stored_sums(staged, len(paths), partial(decoded, staged))
        key = _key(sums)
        file = staged.with_name(f"{key}.u8")
        if staged.exists():
            decoded(staged)
            move_array(staged, file)
    pixels = decoded(file)
    table = [[rows[study[view % len(study)]] for view in range(views)] for study in images]
    return Studies(pixels, np.array(table), key)


def checksums(studies: Studies) -> NDArray[np.uint64]:
    """One for each row of `studies.pixels`."""
    if file := getattr(studies.pixels, "filename", None):
        return _stored_sums(Path(file), len(studies.pixels), lambda: studies.pixels)
    return _sums(studies.pixels)


def _stored_sums(
    file: Path, count: int, pixels: Callable[[], NDArray[np.uint8]]
) -> NDArray[np.uint64]:
    path = file.with_name(f"{file.stem}-rows.u64")
    stored = cached_array(path, (count,), _SUM, lambda *_: _sums(pixels()), count, lambda *_: None)
    return np.array(stored)


def _sums(pixels: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return np.array([_checksum(row.data) for row in pixels], _SUM)


def _checksum(picture: memoryview) -> int:
    return int.from_bytes(hashlib.sha256(picture).digest()[:8], "little")


def _key(sums: NDArray[np.uint64]) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()


def cache_file(paths: Sequence[str], runtime: Runtime, ending: str) -> Path:
    """A name for what is cached of these files. Reading them all at each start would take hours,
    so files that have not changed vouch for their content."""
    stamps = list(map(_stamp, paths))
    if None in stamps:  # before hours of decoding the rest
        raise BadImages(_faults(paths, runtime))
    name = digest(paths, stamps, SIDE, IMAGE_VERSION)[:32]
    (folder := (runtime.cache or cache_folder()) / "images").mkdir(parents=True, exist_ok=True)
    return folder / (name + ending)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def read_each(
    read: Callable[[str], T], paths: Sequence[str], runtime: Runtime, start: int, stop: int
) -> list[T]:
    """`read` of the files from `start` to `stop`. An error names every bad one from there on."""
    try:
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            return list(pool.map(read, paths[start:stop]))
    except InputError:
        if faults := _faults(paths[start:], runtime):
            raise BadImages(faults) from None
        raise


def _faults(paths: Sequence[str], runtime: Runtime) -> dict[str, str]:
    def fault(path: str) -> str | None:
        try:
            read_image(path)
        except InputError as error:
            return str(error)
        return None

    faults: dict[str, str] = {}
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            faults |= {
                p: said for p, said in zip(chunk, pool.map(fault, chunk), strict=True) if said
            }
            runtime.progress("looking for bad images", start + len(chunk), len(paths))
    return faults
