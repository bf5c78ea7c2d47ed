"""A review's key, which says whose reports the page shows. It holds no report and no image."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.storage import convert, digest


@dataclass(frozen=True)
class Shown:
    """One report on the page."""

    methods: list[str]
    """Several, if they wrote the same."""
    scores: dict[str, float]
    """Those that it has."""


@dataclass(frozen=True)
class Study:
    id: str
    unit: int
    """The number of its patient, or else of the study: what is resampled whole."""
    reports: dict[str, Shown]
    """By their letters on the page."""


@dataclass(frozen=True)
class Key:
    review: str
    """The name that the page and the readers' files carry too."""
    dataset: str
    signature: str
    seed: int
    methods: list[str]
    folders: list[str]
    """The name of each method's."""
    metrics: dict[str, int]
    """For each, 1 if a higher score is better, and -1 if a lower one is."""
    studies: list[Study]
    """In the page's order."""
    checksum: str = ""

    def sealed(self) -> "Key":
        return replace(self, checksum=digest(asdict(replace(self, checksum="")))[:16])


def read_key(path: Path) -> Key:
    content = read_json(path)
    if isinstance(content, dict) and "reader" in content:
        raise InputError(f"{path} is a reader's file; name the review's key first")
    key = convert(content, Key, f"{path} is not the key of a review")
    if key != key.sealed():
        raise InputError(
            f"{path} has been changed since it was written; to get it back, "
            "repeat `review draw` as it was, with another --out"
        )
    return key
