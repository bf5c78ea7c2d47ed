"""Finding a release's files where downloads and archives leave them, and reading its tables."""

import csv
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bench.datasets.samples import Sample
from metrics.base.errors import InputError, first_few
from metrics.base.files import read_json, read_text
from metrics.base.settings import Config

_DEPTH, _BREADTH = 6, 300  # so that a wrong path, such as a home folder, is refused quickly
# One folder for each patient or study, or a folder of those; and hidden ones.
_BULK = re.compile(r"p\d+|s\d+|CXR\d+_.*|patient\d+|deid_png|\..*")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm")
_PROBES = 5

T = TypeVar("T")

Text = str | float | None
"""pandas writes a missing text as NaN or null."""

_START = 1 << 16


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


def read_columns(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[list[str]]:
    """Each row's cells under `columns` and then `optional`, whose names are matched in any case.

    The file is read a row at a time, since CheXpert Plus has hundreds of megabytes of it.
    """
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True)
            header = [name.strip().lower() for name in next(reader, [])]
            if absent := [name for name in columns if name.lower() not in header]:
                raise InputError(
                    f"{path} has no {first_few(absent)} column; its first line must be the "
                    "comma-separated header that it was published with"
                )
            names = [name.lower() for name in (*columns, *optional)]
            if twice := [name for name in names if header.count(name) > 1]:
                raise InputError(f"{path} has the column {twice[0]!r} twice")
            places = [header.index(name) if name in header else -1 for name in names]
            for cells in filter(any, reader):
                if len(cells) != len(header):
                    if not "".join(cells).strip():
                        continue
                    raise csv.Error(f"{len(cells)} cells under {len(header)} columns")
                cells.append("")  # what a missing optional column reads
                yield [cells[place].strip() for place in places]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        read_text(path)  # which names the cause, and the line
        raise InputError(f"cannot read {path}: {error}") from error


def starts_with_study(path: Path, field: str) -> bool:
    """Whether `path` is such a file, with `field` in its first study. Only its start is read."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_START).decode("utf-8-sig", "replace")
    # Outside texts, no brace may come before the field.
    pattern = rf'\s*\{{\s*"[^"]*"\s*:\s*\{{(?:"(?:[^"\\]|\\.)*"|[^"{{}}])*?"{field}"\s*:'
    return bool(re.match(pattern, start))


def read_studies(path: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """Each study's id, and its object as `kind`: a `msgspec.Struct`, or `dict` to keep it whole."""
    content: Any = read_json(path)
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path} must hold one object, with each study under its id")
    for name in list(content):
        try:
            yield name, msgspec.convert(content.pop(name), kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}, study {name!r}: {error}") from error


def text_of(value: Text) -> str:
    """On one line; "" for none."""
    return " ".join(as_written(value).split())


def as_written(value: Text) -> str:
    """With its line breaks, on which ReXrank's BLEU-2 and RadCliQ depend; "" for none."""
    text = f"{value:.15g}" if isinstance(value, float) else value or ""
    return "" if text.strip() in ("", "nan") else text.replace("\r\n", "\n")
