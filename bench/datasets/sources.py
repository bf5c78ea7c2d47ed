"""Where a split's images come from: files, or some rows of other splits' images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.datasets.image_cache import in_memory, load_studies
from bench.datasets.originals import Originals, load_originals, originals_of_pixels
from methods.interface import Runtime, Studies

Images = Callable[[Runtime], Studies]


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

    def __call__(self, runtime: Runtime, version: object = None) -> Studies:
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
