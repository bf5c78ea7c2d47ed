"""Where files that can be built again are kept, and the store of computed arrays."""

import errno
import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.lib.format import open_memmap
from numpy.typing import DTypeLike, NDArray

_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """`BENCH_CACHE`, or else cxr-report-bench in the user's cache folder. It may not exist yet."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BENCH_CACHE") or base / "cxr-report-bench")


def disk_full(error: BaseException) -> str | None:
    """What to tell the user, if that is what the error means."""
    if not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return None
    if error.filename and not Path(error.filename).is_relative_to(cache_folder()):
        return f"the disk is full at {error.filename}; free some space, and repeat the command"
    return "the disk is full; free some space or set BENCH_CACHE to a larger one, and repeat"


def cached_array(
    path: Path,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Callable[[int, int], NDArray[Any]],
    chunk: int,
    progress: Callable[[int, int], None],
) -> NDArray[Any]:
    """Map the array at `path`, first filling it with `compute(start, stop)` if it is absent.

    An interrupted build continues where it stopped, and a damaged file is built again. Beside the
    array is a log of its rows, bytes and digest after each chunk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, _, expected = _last_entry(path)
    # Without the lock, so that commands check a large array side by side. One may be rebuilding it.
    with suppress(FileNotFoundError):
        if rows == shape[0] and _digest(path).hexdigest() == expected:
            return open_memmap(path, "r")
    with FileLock(path.with_suffix(".lock")):
        done, hashed = _resume(path, shape, dtype)
        with path.open("ab") as file:  # not through a map, where a full disk kills the process
            for start in range(done, shape[0], chunk):
                progress(start, shape[0])
                stop = min(start + chunk, shape[0])
                content = np.asarray(compute(start, stop), dtype).tobytes()
                file.write(content)
                file.flush()
                hashed.update(content)
                _add_entry(path, stop, hashed)
            os.fsync(file.fileno())
        progress(shape[0], shape[0])
        return open_memmap(path, "r")


def move_array(path: Path, target: Path) -> None:
    """Rename an array that `cached_array` has just returned, and that is no longer mapped."""
    with FileLock(target.with_suffix(".lock")):
        rows, *_ = _last_entry(path)
        _add_entry(path, rows, _digest(path, target), target)  # first, or a kill would lose it all
        path.replace(target)
        path.with_suffix(".sums").unlink()


def _resume(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[int, "hashlib._Hash"]:
    """Cut the file to its logged rows, or else to a new header. Return those rows, and its hash."""
    rows, size, expected = _last_entry(path)
    if path.exists():
        if 0 < size < path.stat().st_size:
            os.truncate(path, size)
        if (hashed := _digest(path)).hexdigest() == expected:
            return rows, hashed
        _log.warning(f"the cached {path} does not match its checksum, so it is being rebuilt")
        path.unlink()  # another command may have it mapped
    path.with_suffix(".sums").unlink(missing_ok=True)
    os.truncate(path, open_memmap(path, "w+", dtype, shape).offset)
    _add_entry(path, 0, hashed := _digest(path))
    return 0, hashed


def _digest(path: Path, name: Path | None = None) -> "hashlib._Hash":
    """Of its name too, so that another array's two files do not pass for these."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.sha256, (name or path).name.encode()))


def _add_entry(path: Path, rows: int, hashed: "hashlib._Hash", name: Path | None = None) -> None:
    with (name or path).with_suffix(".sums").open("a") as log:
        log.write(f"\n{rows} {path.stat().st_size} {hashed.hexdigest()}")


def _last_entry(path: Path) -> tuple[int, int, str]:
    log = path.with_suffix(".sums")
    text = log.read_text("latin-1") if path.exists() and log.exists() else ""  # as any bytes are
    rows, size, expected = [(0, 0, ""), *re.findall(r"(\d+) (\d+) ([0-9a-f]{64})", text)][-1]
    return int(rows), int(size), expected
