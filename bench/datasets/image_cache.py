"""Images, decoded once into memory-mapped files that are named by their content."""

import hashlib
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from bench.datasets.images import IMAGE_VERSION, SIDE, read_image
from methods.interface import Runtime, Studies
from metrics.base import array_cache
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest, write_text

_log = logging.getLogger(__name__)

_CHUNK = 256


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
    folder = (runtime.cache or cache_folder()) / "images"
    folder.mkdir(parents=True, exist_ok=True)
    # Reading every file at each start would take hours, so unchanged files vouch for their content.
    pointer = folder / f"{digest(paths, list(map(_stamp, paths)), SIDE, IMAGE_VERSION)[:32]}.key"
    recipe = array_cache.Recipe(
        shape=(len(paths), SIDE, SIDE),
        dtype=np.uint8,
        compute=partial(_decode, paths, runtime),
        chunk=_CHUNK,
        progress=partial(runtime.progress, "decoding images"),
        checksum=_checksum,
        exact=True,
    )
    with FileLock(pointer.with_suffix(".guard")):
        if (sums := _stored_sums(pointer, recipe)) is None:
            if None in map(_stamp, paths):  # before hours of decoding the rest
                raise BadImages(_faults(paths, runtime))
            sums = array_cache.build(pointer.with_suffix(".partial"), recipe)
            array_cache.finish(pointer.with_suffix(".partial"), folder / f"{_key(sums)}.u8", sums)
            write_text(pointer, _pointing(pointer, _key(sums)))
    key = _key(sums)
    file = folder / f"{key}.u8"
    pixels = array_cache.checked(recipe.map(file), file, recipe, sums)
    table = [[rows[study[view % len(study)]] for view in range(views)] for study in images]
    return Studies(pixels, np.array(table), key)


def checksums(studies: Studies) -> NDArray[np.uint64]:
    """One for each row of `studies.pixels`."""
    if file := getattr(studies.pixels, "filename", None):
        return np.fromfile(Path(file).with_suffix(".sums"), array_cache.SUM)
    return np.array([_checksum(row.data) for row in studies.pixels], array_cache.SUM)


def _checksum(picture: memoryview) -> int:
    return int.from_bytes(hashlib.sha256(picture).digest()[:8], "little")


def _key(sums: array_cache.Sums) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()


def _pointing(pointer: Path, key: str) -> str:
    """What a pointer holds: the key of the pixels, and a proof that it is this pointer's."""
    return f"{key} {digest(pointer.name, key)}"


def _stored_sums(pointer: Path, recipe: array_cache.Recipe) -> array_cache.Sums | None:
    """The checksums of the pixels that `pointer` names, or None if they must be decoded."""
    if not pointer.exists():
        return None
    text = pointer.read_text("latin-1")  # which any bytes are
    key, damaged = text.partition(" ")[0], pointer
    if text == _pointing(pointer, key):
        sums = array_cache.stored_sums(pointer.with_name(f"{key}.u8"), recipe)
        if sums is None or _key(sums) == key:
            return sums
        damaged = pointer.with_name(f"{key}.sums")
    _log.warning(f"the cached {damaged} is damaged, so it is being rebuilt")
    return None


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _decode(paths: list[str], runtime: Runtime, start: int, stop: int) -> NDArray[np.uint8]:
    try:
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            return np.stack(list(pool.map(read_image, paths[start:stop])))
    except InputError:
        if faults := _faults(paths[start:], runtime):
            raise BadImages(faults) from None
        raise


def _faults(paths: list[str], runtime: Runtime) -> dict[str, str]:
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
