"""A split's images: decoded once into memory-mapped squares, or opened at their own size."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from bench.datasets.images import IMAGE_VERSION, SIDE, first_version, read_grey, read_image
from methods.interface import Original, Runtime, Studies
from metrics.base.cache import cache_folder, cached_array, move_array
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest, file_digest

_log = logging.getLogger(__name__)

_CHUNK = 256
_TRIAL_SIDE = 32  # so small that a JPEG decodes at an eighth of its size
_SUM = np.dtype("<u8")

T = TypeVar("T")

Originals = list[tuple[Original, ...]]
"""Each study's views."""
Images = Callable[[Runtime], Studies]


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
    if None in (stamps := list(map(_stamp, paths))):  # before gigabytes are written
        raise BadImages(_faults(paths, runtime))
    staged = _cache_file(paths, stamps, runtime, "-pixels.partial")

    def decoded(file: Path, sums: NDArray[np.uint64] | None = None) -> NDArray[np.uint8]:
        def decode(start: int, stop: int) -> NDArray[np.uint8]:
            pixels = np.stack(read_each(read_image, paths, runtime, start, stop))
            if sums is not None and not np.array_equal(_sums(pixels), sums[start:stop]):
                _sums_file(staged).unlink(missing_ok=True)
                raise InputError(f"the files behind {file} have changed; repeat the command")
            return pixels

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
    pixels = decoded(file, sums)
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
    path = _sums_file(file)
    stored = cached_array(path, (count,), _SUM, lambda *_: _sums(pixels()), count, lambda *_: None)
    return np.array(stored)


def _sums_file(file: Path) -> Path:
    return file.with_name(f"{file.stem}-rows.u64")


def _sums(pixels: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return np.array([_checksum(row.data) for row in pixels], _SUM)


def _checksum(picture: memoryview) -> int:
    return int.from_bytes(hashlib.sha256(picture).digest()[:8], "little")


def _key(sums: NDArray[np.uint64]) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()


def _cache_file(paths: Sequence[str], stamps: object, runtime: Runtime, ending: str) -> Path:
    """A name for what is cached of these files. Reading them all at each start would take hours,
    so files that have not changed vouch for their content."""
    name = digest(paths, stamps, SIDE, IMAGE_VERSION)[:32]
    (folder := (runtime.cache or cache_folder()) / "images").mkdir(parents=True, exist_ok=True)
    return folder / (name + ending)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _pool() -> ThreadPoolExecutor:
    import joblib  # which scoring alone does not need

    return ThreadPoolExecutor(joblib.cpu_count())


def read_each(
    read: Callable[[str], T], paths: Sequence[str], runtime: Runtime, start: int, stop: int
) -> list[T]:
    """`read` of the files from `start` to `stop`. An error names every bad one from there on."""
    try:
        with _pool() as pool:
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
    with _pool() as pool:
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            faults |= {
                p: said for p, said in zip(chunk, pool.map(fault, chunk), strict=True) if said
            }
            runtime.progress("looking for bad images", start + len(chunk), len(paths))
    return faults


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
        raise BadImages(_faults(absent, runtime))  # before hours of reading the rest

    def compute(start: int, stop: int) -> NDArray[np.uint64]:
        found = read_each(original_of_file, paths, runtime, start, stop)
        return np.array([original.checksum for original in found], np.uint64)

    file = _cache_file(paths, stamps, runtime, "-files.u64")
    progress = partial(runtime.progress, "checking images")
    sums = cached_array(file, (len(paths),), np.uint64, compute, _CHUNK, progress)
    files = {
        name: _File(checksum, path)
        for name, path, checksum in zip(names, paths, sums.tolist(), strict=True)
    }
    return [tuple(files[name] for name in dict.fromkeys(study)) for study in images]


@dataclass(frozen=True, eq=False)
class Files:
    root: Path | Callable[[], Path]
    """What the names start from, or a function that fetches it."""
    names: Sequence[Sequence[str | Path]]
    views: int

    def __call__(self, runtime: Runtime) -> Studies:
        return load_studies(self.folder(), self.names, self.views, runtime)

    def folder(self) -> Path:
        return self.root() if callable(self.root) else self.root


@dataclass(frozen=True, eq=False)
class Taken:
    """Some rows of `whole`. They share its pixels, and so whatever is cached for those."""

    whole: Images
    size: int
    """The number of studies in `whole`."""
    rows: NDArray[np.int64]

    def __call__(self, runtime: Runtime) -> Studies:
        return self.whole(runtime).take(self.rows)


def originals(images: Images, runtime: Runtime) -> Originals:
    """Each study's views at their own size. No 256-pixel cache is built for files."""
    if isinstance(images, Files):
        return load_originals(images.folder(), images.names, runtime)
    if isinstance(images, Taken):
        whole = originals(images.whole, runtime)
        return [whole[row] for row in images.rows]
    return originals_of_pixels(images(runtime))


def files_of(images: Images) -> list[list[Path]]:
    """Each study's files; nothing for pictures that are drawn."""
    if isinstance(images, Files):
        folder = images.folder()
        return [[folder / name for name in study] for study in images.names]
    if isinstance(images, Taken) and (whole := files_of(images.whole)):
        return [whole[row] for row in images.rows]
    return []


def taken(images: Images, size: int, rows: NDArray[np.int64]) -> Taken:
    """These `rows` of images that are of `size` studies."""
    if isinstance(images, Taken):
        return replace(images, rows=images.rows[rows])
    return Taken(images, size, rows)


def joined(parts: Sequence[Taken]) -> Taken:
    """The rows of `parts`, one after another."""
    starts, size = dict[Images, int](), 0
    for part in parts:
        if part.whole not in starts:
            starts[part.whole] = size
            size += part.size
    rows = np.concatenate([starts[part.whole] + part.rows for part in parts])
    return Taken(_concatenated(list(starts)), size, rows)


def _concatenated(wholes: Sequence[Images]) -> Images:
    if len(wholes) == 1:
        return wholes[0]
    files = [whole for whole in wholes if isinstance(whole, Files)]
    if len(files) == len(wholes) and len({(each.root, each.views) for each in files}) == 1:
        return replace(files[0], names=[study for each in files for study in each.names])
    if files:
        raise ValueError("only the splits of one dataset can be joined")

    def images(runtime: Runtime) -> Studies:
        parts = [whole(runtime).images(slice(None)) for whole in wholes]
        return in_memory(np.concatenate(parts))

    return images
