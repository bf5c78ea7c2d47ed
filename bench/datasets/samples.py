"""A dataset's rows, whatever its layout, and checked splits made of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from bench.datasets.dataset import SPLITS, Split
from bench.datasets.sources import Files
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.base.storage import digest

_SHARES = {"train": 7, "val": 1, "test": 2}
_NO_ATTRIBUTES: Mapping[str, str] = MappingProxyType({})

T = TypeVar("T")


class Sample(NamedTuple):
    """One report and its images."""

    id: str
    report: str
    images: Sequence[str | Path]
    """The views, in order."""
    study: str | None = None
    """Equal for rows that are images of one study, which are resampled together."""
    patient: str | None = None
    attributes: Mapping[str, str] = _NO_ATTRIBUTES
    """Anything else that is known, such as sex, age, site or view."""
    positions: Sequence[str] = ()
    """Each image's view position as the dataset writes it, such as PA or Lateral; "" if unknown."""
    indication: str = ""
    """Why the study was ordered: text that was written before its images were read."""
    date: str = ""
    """Puts one patient's studies in order when it is sorted as text, as an ISO date does."""


def attributes_of(row: Mapping[str, Any], keys: Iterable[str]) -> Mapping[str, str]:
    """The text, numbers and truth values that a row of a user's file has under `keys`."""
    found = {
        key: str(value).strip()
        for key in keys
        if isinstance(value := row.get(key), str | int | float) and value == value  # not NaN
    }
    return found or _NO_ATTRIBUTES


def divide(samples: Sequence[Sample], splits: Sequence[str], seed: int) -> dict[str, list[Sample]]:
    """Whole patients, in an order that depends on their names and not on the file's order."""

    def owner(sample: Sample) -> str:
        return str(sample.patient or sample.study or sample.id)

    sizes = Counter(map(owner, samples))
    order, place = sorted(sizes, key=lambda name: digest(seed, name)), {}
    for split in splits[1:]:
        wanted = len(samples) * _SHARES[split] / sum(_SHARES[name] for name in splits)
        while wanted > 0 and order:
            place[name := order.pop()] = split
            wanted -= sizes[name]
    return {
        split: [sample for sample in samples if place.get(owner(sample), "train") == split]
        for split in splits
    }


def make_splits(
    samples: Mapping[str, Sequence[Sample]],
    origin: str,
    root: Path | Callable[[], Path],
    max_views: int = 0,
) -> dict[str, Split]:
    """Checked splits. Image names are relative to `root`, which may have to be fetched first."""
    if odd := [split for split in samples if split not in SPLITS]:
        raise InputError(f"{origin}: {unknown('split', str(odd[0]), SPLITS)}")
    is_test_alone = list(samples) == ["test"]
    names = ("test",) if is_test_alone else SPLITS
    if empty := [split for split in names if not samples.get(split)]:
        raise InputError(f"{origin} leaves no study for the {empty[0]} split")
    every = [sample for split in names for sample in samples[split]]
    _check(every, origin)
    views = max(len(sample.images) for sample in every)
    views = min(views, max_views or views)
    keys = dict.fromkeys(key for sample in every for key in sample.attributes)

    def split(rows: Sequence[Sample]) -> Split:
        return Split(
            ids=[row.id for row in rows],
            study_ids=[str(row.study or row.id) for row in rows],
            reports=[row.report for row in rows],
            images=Files(root, [row.images[:views] for row in rows], views),
            patients=[str(row.patient) for row in rows] if all(r.patient for r in rows) else None,
            attributes={key: [str(row.attributes.get(key, "")) for row in rows] for key in keys},
            positions=_if_any([row.positions[:views] for row in rows]),
            indications=_if_any([row.indication for row in rows]),
            dates=_if_any([row.date for row in rows]),
        )

    return {name: split(samples[name]) for name in names}


def _if_any(column: list[T]) -> list[T] | None:
    return column if any(column) else None


def _check(samples: Sequence[Sample], origin: str) -> None:
    def refuse(fault: str, ids: list[str]) -> None:
        if ids:
            raise InputError(f"{origin}: {len(ids)} studies have {fault}: {first_few(ids)}")

    refuse("an id that is not text", [s.id for s in samples if not isinstance(s.id, str)])
    if twice := repeated(sample.id for sample in samples):
        raise InputError(f"{origin} has {len(twice)} repeated ids: {first_few(twice)}")
    refuse(
        "no report", [s.id for s in samples if not (isinstance(s.report, str) and s.report.strip())]
    )
    refuse("no image", [s.id for s in samples if not s.images])
    refuse(
        "images that are not a list of paths",
        [s.id for s in samples if not isinstance(s.images, (list, tuple))],
    )
    refuse(
        "an indication or date that is not text",
        [s.id for s in samples if not (isinstance(s.indication, str) and isinstance(s.date, str))],
    )
    refuse(
        f"a report over the {MAX_CHARACTERS:,} character limit",
        [s.id for s in samples if len(s.report) > MAX_CHARACTERS],
    )
