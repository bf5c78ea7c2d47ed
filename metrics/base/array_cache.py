"""Computed arrays on disk, with a checksum for each row so that damage is found and mended."""

import logging
import math
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from metrics.base.atomic import write_bytes
from metrics.base.checked_array import CheckedArray
from metrics.base.errors import InputError

_log = logging.getLogger(__name__)

SUM = np.dtype("<u8")
_CHECKED_WHOLE = 300_000_000  # bytes: a fraction of a second, and all of IU-Xray's training images
Sums = NDArray[np.uint64]


@dataclass(frozen=True)
class Recipe:
    """How to make an array. Rows are always computed in the same chunks, which keeps them equal."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    compute: Callable[[int, int], NDArray[Any]]
    chunk: int
    progress: Callable[[int, int], None]
    checksum: Callable[[memoryview], int]
    exact: bool = False
    """Whether a row that is computed again must match its checksum. A GPU's floats need not."""

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    def rows_from(self, start: int) -> NDArray[Any]:
        stop = min(start + self.chunk, self.shape[0])
        return np.ascontiguousarray(self.compute(start, stop), self.dtype)

    def sums(self, array: NDArray[Any], rows: NDArray[np.intp] | None = None) -> Sums:
        """The checksums of these rows of `array`, or of all."""
        content, size = np.asarray(array).reshape(-1).view(np.uint8).data, self.row_bytes
        numbers = range(len(array)) if rows is None else rows.tolist()
        return np.array([self.checksum(content[n * size : (n + 1) * size]) for n in numbers], SUM)

    def map(self, path: Path, rows: int | None = None) -> NDArray[Any]:
        return np.memmap(path, self.dtype, "r", shape=(rows or self.shape[0], *self.shape[1:]))


def cached_array(
    path: Path,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Callable[[int, int], NDArray[Any]],
    chunk: int,
    progress: Callable[[int, int], None],
) -> NDArray[Any]:
    """Map the array at `path`, first filling it with `compute(start, stop)` if it is absent.

    An interrupted build continues where it stopped, and damaged rows are computed again. A large
    array is a `CheckedArray`, so `compute` may be called for as long as that is in use.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    own = zlib.crc32(path.name.encode())  # so that another array's two files do not pass for these
    recipe = Recipe(shape, dtype, compute, chunk, progress, lambda row: zlib.crc32(row, own))
    with FileLock(path.with_suffix(".lock")):
        if (sums := stored_sums(path, recipe)) is None:
            path.unlink(missing_ok=True)
            partial = path.with_suffix(".partial")
            finish(partial, path, sums := build(partial, recipe))
        array = recipe.map(path)
    return checked(array, path, recipe, sums)


def stored_sums(path: Path, recipe: Recipe) -> Sums | None:
    """The checksums of the array at `path`, or None if it must be built."""
    if not path.exists():
        return None
    sums, rows = _read_sums(path.with_suffix(".sums")), recipe.shape[0]
    if len(sums) == rows and path.stat().st_size == rows * recipe.row_bytes:
        return sums
    cause = "is damaged" if len(sums) else "has no checksums"
    _log.warning(f"the cached {path} {cause}, so it is being rebuilt")
    return None


def build(partial: Path, recipe: Recipe) -> Sums:
    """Fill `partial` a chunk at a time, after the sound chunks that it has. Hold a lock."""
    log, total = partial.with_suffix(".partial-sums"), recipe.shape[0]
    done = _sound_rows(partial, _read_sums(log), recipe) // recipe.chunk * recipe.chunk
    with partial.open("ab") as file, log.open("ab") as sums:
        sums.truncate(done * SUM.itemsize)
        file.truncate(done * recipe.row_bytes)
        recipe.progress(done, total)
        for start in range(done, total, recipe.chunk):
            rows = recipe.rows_from(start)
            file.write(rows.tobytes())
            file.flush()
            sums.write(recipe.sums(rows).tobytes())
            sums.flush()
            recipe.progress(start + len(rows), total)
        os.fsync(file.fileno())
    return _read_sums(log)


def finish(partial: Path, path: Path, sums: Sums) -> None:
    """Put a built array in its place."""
    write_bytes(path.with_suffix(".sums"), sums.tobytes())
    partial.replace(path)
    partial.with_suffix(".partial-sums").unlink()


def checked(array: NDArray[Any], path: Path, recipe: Recipe, sums: Sums) -> NDArray[Any]:
    """`array`, which maps `path`: checked now if it is small, and else as it is read."""

    def check(rows: NDArray[np.intp]) -> None:
        if not np.array_equal(recipe.sums(array, rows), sums[rows]):
            with FileLock(path.with_suffix(".lock")):
                _mend(array, path, recipe, sums)

    if array.nbytes > _CHECKED_WHOLE:
        return CheckedArray.of(array, check)
    check(np.arange(len(array)))
    return array


def _read_sums(path: Path) -> Sums:
    return np.fromfile(path, SUM) if path.exists() else np.empty(0, SUM)


def _sound_rows(partial: Path, sums: Sums, recipe: Recipe) -> int:
    written = partial.stat().st_size // recipe.row_bytes if partial.exists() else 0
    if not (count := min(written, len(sums), recipe.shape[0])):
        return 0
    damaged = np.flatnonzero(recipe.sums(recipe.map(partial, count)) != sums[:count])
    if not len(damaged):
        return count
    _log.warning(f"the cached {partial} is damaged, so part of it is being rebuilt")
    return int(damaged[0])


def _mend(array: NDArray[Any], path: Path, recipe: Recipe, sums: Sums) -> None:
    """Write every damaged row again, in place, where all who have mapped the file will see it."""
    stored = _read_sums(path.with_suffix(".sums"))
    if not recipe.exact and len(stored) == len(sums):
        sums[:] = stored  # another command may have mended it meanwhile
    damaged = np.flatnonzero(recipe.sums(array) != sums)
    if not len(damaged):
        return
    _log.warning(
        f"the cached {path} is damaged, so {len(damaged):,} of its "
        f"{len(array):,} rows are being rebuilt"
    )
    chunks = np.split(damaged, np.flatnonzero(np.diff(damaged // recipe.chunk)) + 1)
    # In a thread of its own, since the reader's may be in a mode, such as torch's autocast, that
    # would change the values.
    with path.open("rb+") as file, ThreadPoolExecutor(1) as thread:
        for done, rows in enumerate(chunks):
            recipe.progress(done, len(chunks))
            start = int(rows[0]) // recipe.chunk * recipe.chunk
            fresh = thread.submit(recipe.rows_from, start).result()[rows - start]
            if not recipe.exact:
                sums[rows] = recipe.sums(fresh)
            elif not np.array_equal(recipe.sums(fresh), sums[rows]):
                path.with_suffix(".sums").unlink(missing_ok=True)
                raise InputError(f"the files behind {path} have changed; repeat the command")
            for row, values in zip(rows.tolist(), fresh, strict=True):
                file.seek(row * recipe.row_bytes)
                file.write(values.tobytes())
    write_bytes(path.with_suffix(".sums"), sums.tobytes())
    if not np.array_equal(recipe.sums(array, damaged), sums[damaged]):
        raise InputError(f"{path} was damaged and replaced while in use; repeat the command")
