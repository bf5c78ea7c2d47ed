"""Finding a dataset's files where downloads and archives leave them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

from bench.datasets.samples import Sample
from metrics.base.errors import InputError
from metrics.base.settings import Config

_DEPTH, _BREADTH = 6, 300  # so that a wrong path, such as a home folder, is refused quickly
# One folder for each patient or study, or a folder of those; and hidden ones.
_BULK = re.compile(r"p\d+|s\d+|CXR\d+_.*|patient\d+|deid_png|\..*")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm")
_PROBES = 5


def locate(root: Path, *patterns: str) -> Path | None:
    """The shallowest file or folder under `root` with a name like one of `patterns`."""
    for _, entries in _levels(root):
        for pattern in patterns:
            if found := sorted(entry.path for entry in entries if fnmatch(entry.name, pattern)):
                return Path(found[0])
    return None


def named_path(options: Config, key: str) -> Path | None:
    """The file or folder that an option names, if it is set."""
    if not (text := getattr(options, key)):
        return None
    if not (path := Path(text).expanduser()).exists():
        raise InputError(f"there is no {path}, which the dataset's option {key} names")
    return path


def find_images(
    samples: Mapping[str, Sequence[Sample]], root: Path, advice: str, prefer: str = ""
) -> tuple[Mapping[str, Sequence[Sample]], Path | Callable[[], Path]]:
    """The samples with the suffix that their images have here, and the folder that those are in.

    The test split is looked for, since it is often the only one that has been downloaded. Scoring
    needs no image, so without any, the folder is a function that raises with `advice`.
    """
    names = [str(row.images[0]) for row in samples.get("test", ())[:_PROBES] if row.images]
    written = Path(names[0]).suffix if names else ""
    suffixes = dict.fromkeys([prefer or written, written, *_SUFFIXES])
    for folders, _ in _levels(root) if names else ():
        for suffix in suffixes:
            for folder in folders:
                if any(_is_file(folder, name.removesuffix(written) + suffix) for name in names):
                    return _renamed(samples, written, suffix), folder

    def absent() -> Path:
        raise InputError(f"there is no image {names[0]} under {root}; {advice}")

    return samples, absent


def _is_file(folder: Path, name: str) -> bool:
    return os.path.isfile(folder / name)  # noqa: PTH113 (False for any name that cannot be one)


def _renamed(
    samples: Mapping[str, Sequence[Sample]], old: str, new: str
) -> Mapping[str, Sequence[Sample]]:
    def renamed(row: Sample) -> Sample:
        names = map(str, row.images)
        return row._replace(
            images=[name.removesuffix(old) + new if name.endswith(old) else name for name in names]
        )

    if old == new:
        return samples
    return {split: list(map(renamed, rows)) for split, rows in samples.items()}


def _levels(root: Path) -> Iterator[tuple[list[Path], list[os.DirEntry[str]]]]:
    """The folders at each depth, and what they hold."""
    level = [root]
    for _ in range(_DEPTH):
        level = sorted(level)[:_BREADTH]
        entries = [entry for folder in level for entry in _entries(folder)]
        yield level, entries
        level = [Path(e.path) for e in entries if not _BULK.fullmatch(e.name) and e.is_dir()]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    if not os.access(folder, os.R_OK):  # such as lost+found
        return []
    return [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
