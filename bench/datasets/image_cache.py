"""Images, decoded once into memory-mapped files that are named by their content."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from bench.datasets.images import SIDE, read_image
from methods.interface import Runtime, Studies
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, first_few
from metrics.base.storage import cached_array, digest, write_bytes, write_text

_CHUNK = 256


class BadImages(InputError):
    def __init__(self, faults: dict[str, str]) -> None:
        self.faults = faults
        """Each bad file's own message."""
        first, *others = faults
        rest = f"; {len(others)} more cannot be read: {first_few(others, 20)}" if others else ""
        super().__init__(faults[first] + rest + " (`data check` lists all)" * (len(others) > 20))


def in_memory(pixels: NDArray[np.uint8]) -> Studies:
    """Studies from (studies, views, side, side) pictures."""
    count, views, side, _ = pixels.shape
    rows = np.arange(count * views).reshape(count, views)
    key = hashlib.sha256(pixels.tobytes()).hexdigest()
    return Studies(pixels.reshape(-1, side, side), rows, key)


def load_studies(
    root: Path, images: Sequence[Sequence[str | Path]], views: int, runtime: Runtime
) -> Studies:
    """Studies from each one's files under `root`. One with fewer than `views` repeats them."""
    rows = {name: row for row, name in enumerate(dict.fromkeys(n for s in images for n in s))}
    base = str(root.absolute())
    paths = [os.path.join(base, name) for name in rows]  # noqa: PTH118 (a fifth of pathlib's time)
    folder = (runtime.cache or cache_folder()) / "images"
    folder.mkdir(parents=True, exist_ok=True)
    # Reading every file at each start would take hours, so unchanged files vouch for their content.
    pointer = folder / f"{digest(paths, list(map(_stamp, paths)), SIDE)[:32]}.key"
    with FileLock(pointer.with_suffix(".guard")):
        if not (pointer.exists() and (folder / f"{pointer.read_text()}.u8").exists()):
            write_text(pointer, _decode(paths, pointer.with_suffix(".new"), runtime))
    key = pointer.read_text()
    pixels = np.memmap(folder / f"{key}.u8", np.uint8, "r", shape=(len(paths), SIDE, SIDE))
    table = [[rows[study[view % len(study)]] for view in range(views)] for study in images]
    return Studies(pixels, np.array(table), key)


def checksums(studies: Studies) -> NDArray[np.uint64]:
    """One for each row of `studies.pixels`."""
    if file := getattr(studies.pixels, "filename", None):
        return np.fromfile(Path(file).with_suffix(".sums"), "<u8")
    return _checksums(studies.pixels)


def _checksums(pixels: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in pixels), "<u8")


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _decode(paths: list[str], store: Path, runtime: Runtime) -> str:
    """Build the cache at `store`, rename it by the digest of its pixels, and return that."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:

        def compute(start: int, stop: int) -> NDArray[np.uint8]:
            try:
                return np.stack(list(pool.map(read_image, paths[start:stop])))
            except InputError:
                raise BadImages(_faults(paths[start:], pool, runtime)) from None

        if None in map(_stamp, paths):  # before hours of decoding the rest
            raise BadImages(_faults(paths, pool, runtime))
        pixels = cached_array(
            store,
            (len(paths), SIDE, SIDE),
            np.uint8,
            compute,
            _CHUNK,
            lambda done, total: runtime.progress("decoding images", done, total),
        )
    sums = _checksums(pixels)
    del pixels
    key = hashlib.sha256(sums.tobytes()).hexdigest()
    write_bytes(store.with_name(f"{key}.sums"), sums.tobytes())
    store.replace(store.with_name(f"{key}.u8"))
    return key


def _faults(paths: list[str], pool: ThreadPoolExecutor, runtime: Runtime) -> dict[str, str]:
    faults: dict[str, str] = {}
    for start in range(0, len(paths), _CHUNK):
        chunk = paths[start : start + _CHUNK]
        faults |= {p: said for p, said in zip(chunk, pool.map(_fault, chunk), strict=True) if said}
        runtime.progress("looking for bad images", start + len(chunk), len(paths))
    return faults


def _fault(path: str) -> str | None:
    try:
        read_image(path)
    except InputError as error:
        return str(error)
    return None
