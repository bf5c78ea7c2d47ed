"""The files that readers save from the page."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any
from unicodedata import normalize

import msgspec

from bench.review.key import Key
from leaderboards.render.formats import printable
from metrics.base.errors import InputError, unknown
from metrics.base.files import matching_files, read_json
from metrics.base.storage import convert
from metrics.clinical.errors import KINDS

_log = logging.getLogger(__name__)

_Count = Annotated[float, msgspec.Meta(ge=0, le=99, multiple_of=1)]


class _Rating(msgspec.Struct, forbid_unknown_fields=True):
    errors: dict[str, _Count | None]
    best: bool


class _File(msgspec.Struct):
    review: str
    reader: str
    studies: dict[str, Any]
    """By the study's number, and then the report's letter, a `_Rating`."""


@dataclass(frozen=True)
class Reader:
    """What one reader has said, and nothing of what is unrated. Studies are numbered from 0."""

    name: str
    file: Path
    counts: dict[tuple[int, str, str], int]
    """By study, letter and kind."""
    best: dict[int, frozenset[str]]
    """By study, the letters of the preferred reports."""


def read_readers(key: Key, key_file: Path, paths: Sequence[Path]) -> list[Reader]:
    """`paths` are files, patterns or folders. A reader who saved several times counts once."""
    found = [
        p for each in paths for p in matching_files(each / "*.json" if each.is_dir() else each)
    ]
    files = [path for path in found if path.resolve() != key_file.resolve()]
    if not files:
        raise InputError("after the key, name the files that the readers saved")
    readers: dict[str, Reader] = {}
    for reader in (_read(key, path) for path in files):
        earlier = readers.get(name := reader.name.casefold())
        readers[name] = _merged(earlier, reader) if earlier else reader
    for one, other in combinations(readers.values(), 2):
        if any(one.counts.values()) and (one.counts, one.best) == (other.counts, other.best):
            _log.warning(
                f"{one.name} and {other.name} gave the very same ratings; "
                "if one file is a copy of the other, leave it out"
            )
    return [readers[name] for name in sorted(readers)]


def _read(key: Key, path: Path) -> Reader:
    content = read_json(path)
    if isinstance(content, dict) and content.get("review", key.review) != key.review:
        raise InputError(f"{path} is from another review than this key's, which is {key.review}")
    file = convert(content, _File, f"{path} is not as the review's page saves it")
    reader = Reader(printable(normalize("NFC", file.reader)), path, {}, {})
    if not reader.name:
        raise InputError(f"{path} does not name its reader")
    places = {str(place + 1): place for place in range(len(key.studies))}
    for number, study in file.studies.items():
        fault = f"{path}, study {number}: not as the review's page saves it"
        ratings = convert(study, dict[str, _Rating], fault)
        for letter, rating in ratings.items():
            if number not in places or letter not in key.studies[places[number]].reports:
                raise InputError(
                    f"{path}: this review has no report {letter!r} in study {number!r}"
                )
            for kind, count in rating.errors.items():
                if kind not in KINDS:
                    raise InputError(f"{path}, study {number}: {unknown('error', kind, KINDS)}")
                if count is not None:
                    reader.counts[places[number], letter, kind] = int(count)
        if best := frozenset(letter for letter, rating in ratings.items() if rating.best):
            reader.best[places[number]] = best
    return reader


def _merged(one: Reader, other: Reader) -> Reader:
    clashes = [at[0] for at, count in other.counts.items() if one.counts.get(at, count) != count]
    clashes += [at for at, best in other.best.items() if one.best.get(at, best) != best]
    if clashes:
        raise InputError(
            f"{other.file} is by {one.name}, as {one.file} is, and rates study {min(clashes) + 1} "
            "differently; give only the file that was saved last, or if these are two people, "
            'change "reader" in one file'
        )
    _log.info(f"note: {one.file} and {other.file} are both by {one.name}, and count as one")
    return Reader(one.name, other.file, one.counts | other.counts, one.best | other.best)
