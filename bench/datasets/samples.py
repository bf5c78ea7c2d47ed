"""A dataset's rows, whatever its layout: their text, their views and their checked splits."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar

from bench.datasets.dataset import SPLITS, Split
from bench.datasets.image_cache import Files
from methods.vision.frontal import is_frontal
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.base.settings import Config, setting
from metrics.base.storage import digest

_log = logging.getLogger(__name__)

UNNAMED = "unnamed patient of"
"""With its id, this names the patient of a study that has none, where other studies do."""
_LETTER = re.compile(r"[^\W\d_]")
_SHARES = {"train": 7, "val": 1, "test": 2}
_NO_ATTRIBUTES: Mapping[str, str] = MappingProxyType({})

Sections = Literal["findings", "impression", "findings+impression"]
ABOUT_SECTIONS = "the text to be written; findings+impression needs either"

VIEW_COLUMNS = ("view", "views", "view_position", "viewposition")
"""What a user's file may call them."""

Unit = Literal["image", "study"]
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
    has_reports: bool = True,
) -> dict[str, Split]:
    """Checked splits. Image names are relative to `root`, which may have to be fetched first."""
    if odd := [split for split in samples if split not in SPLITS]:
        raise InputError(f"{origin}: {unknown('split', str(odd[0]), SPLITS)}")
    is_test_alone = list(samples) == ["test"]
    names = ("test",) if is_test_alone else SPLITS
    if empty := [split for split in names if not samples.get(split)]:
        raise InputError(f"{origin} leaves no study for the {empty[0]} split")
    every = [sample for split in names for sample in samples[split]]
    _check(every, origin, has_reports)
    views = max(len(sample.images) for sample in every)
    views = min(views, max_views or views)
    keys = dict.fromkeys(key for sample in every for key in sample.attributes)

    def split(rows: Sequence[Sample]) -> Split:
        return Split(
            ids=[row.id for row in rows],
            study_ids=[str(row.study or row.id) for row in rows],
            reports=[row.report for row in rows],
            images=Files(root, [row.images[:views] for row in rows], views),
            patients=list(map(_patient, rows)) if any(row.patient for row in rows) else None,
            attributes={key: [str(row.attributes.get(key, "")) for row in rows] for key in keys},
            positions=_if_any([row.positions[:views] for row in rows]),
            indications=_if_any([row.indication for row in rows]),
            dates=_if_any([row.date for row in rows]),
        )

    return {name: split(samples[name]) for name in names}


def _patient(row: Sample) -> str:
    return str(row.patient or f"{UNNAMED} {row.study or row.id}")


def _if_any(column: list[T]) -> list[T] | None:
    return column if any(column) else None


def _check(samples: Sequence[Sample], origin: str, has_reports: bool) -> None:
    def refuse(fault: str, ids: list[str]) -> None:
        if ids:
            raise InputError(f"{origin}: {len(ids)} studies have {fault}: {first_few(ids)}")

    refuse("an id that is not text", [s.id for s in samples if not isinstance(s.id, str)])
    if twice := repeated(sample.id for sample in samples):
        raise InputError(f"{origin} has {len(twice)} repeated ids: {first_few(twice)}")
    if has_reports:
        bare = [s.id for s in samples if not (isinstance(s.report, str) and s.report.strip())]
        refuse("no report", bare)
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


def target(findings: str, impression: str, sections: str) -> str:
    """The wanted text, or "" if the report has none of it. A lone mark, such as -, is no text."""
    findings, impression = (text if _LETTER.search(text) else "" for text in (findings, impression))
    if sections == "findings+impression":
        return " ".join(filter(None, (findings.strip(), impression.strip())))
    return findings if sections == "findings" else impression


def without_scrap(findings: str) -> str:
    """CheXpert Plus's section parser left scraps, so its makers keep findings of two words."""
    return findings if len(findings.split(maxsplit=1)) > 1 else ""


def with_text(
    samples: Mapping[str, Sequence[Sample]], sections: str, origin: Path
) -> dict[str, list[Sample]]:
    """The samples that have a report, with a note of how many lack these `sections`."""
    kept = {name: [row for row in rows if row.report] for name, rows in samples.items()}
    wanted = sections.replace("+", " or ")
    if bare := [name for name, rows in samples.items() if rows and not kept[name]]:
        raise InputError(f"{origin} leaves no study for the {bare[0]} split: none has {wanted}")
    lost = {name: len(rows) - len(kept[name]) for name, rows in samples.items()}
    if counts := ", ".join(f"{count:,} in {name}" for name, count in lost.items() if count):
        _log.info(f"rows that have no {wanted} are left out: {counts}")
    return kept


def frontal_first(sample: Sample) -> Sample:
    """The frontal images and then the others, each in the order that they had."""
    positions = sample.positions
    if len(positions) < 2:
        return sample
    return with_images(
        sample, sorted(range(len(positions)), key=lambda n: not is_frontal(positions[n]))
    )


def with_images(sample: Sample, order: Sequence[int]) -> Sample:
    """`sample` with the images at these places alone, and their positions."""
    images, positions = sample.images, sample.positions
    return sample._replace(
        images=[images[n] for n in order],
        positions=tuple([positions[n] for n in order]) if positions else (),
    )


@cache
def shared_view(positions: tuple[str, ...]) -> tuple[tuple[str, ...], Mapping[str, str]]:
    """One copy of these positions and of their attribute, for hundreds of thousands of rows."""
    return (positions, {"view": "+".join(positions)}) if any(positions) else ((), {})


def view_lists(row: Mapping[str, Any]) -> dict[str, str]:
    """The positions that a row of JSON has as a list, as text, which an attribute must be."""
    return {
        key: "+".join(view.strip() if isinstance(view, str) else "" for view in value)
        for key, value in row.items()
        if isinstance(value, list) and key.lower() in VIEW_COLUMNS
    }


@dataclass(frozen=True)
class StudyOptions(Config):
    unit: Unit = setting("study", "what one row is")
    sections: Sections = setting("findings", ABOUT_SECTIONS)
    views: str = setting("all", "view positions to keep, the first preferred: PA+AP+LATERAL+LL")
    max_views: int = setting(2, "with unit=study: images kept of each study", 1, 16)


def select(
    studies: Mapping[str, Sequence[Sample]],
    options: StudyOptions,
    origin: Path,
    image_id: Callable[[Sample, str], str] = lambda study, path: f"{study.id}_{Path(path).stem}",
) -> dict[str, list[Sample]]:
    """The rows by split, from studies that have all their images, and "" for a missing report.

    `image_id` names the row of one of a study's images.
    """
    wanted = None if options.views == "all" else _wanted(options.views, studies)

    def rows(study: Sample) -> Iterator[Sample]:
        if wanted is not None:
            places = [n for n, view in enumerate(study.positions) if view.upper() in wanted]
            places.sort(key=lambda n: wanted.index(study.positions[n].upper()))
            study = with_images(study, places)
        elif options.unit == "study":
            study = frontal_first(study)
        if options.unit == "image":
            for place, image in enumerate(study.images):
                yield _row(study, image_id(study, str(image)), slice(place, place + 1))
        elif study.images:
            yield _row(study, study.id, slice(options.max_views))

    found = {name: [row for study in own for row in rows(study)] for name, own in studies.items()}
    if empty := [name for name, own in found.items() if not own]:
        raise InputError(f"{origin} leaves no study for the {empty[0]} split")
    return with_text(found, options.sections, origin)


def _row(study: Sample, name: str, images: slice) -> Sample:
    positions, view = shared_view(tuple(study.positions[images]))
    return Sample(
        name,
        study.report,
        study.images[images],
        study.study,
        study.patient,
        {**study.attributes, **view} if study.attributes else view,
        positions,
        study.indication,
        study.date,
    )


def _wanted(views: str, studies: Mapping[str, Sequence[Sample]]) -> list[str]:
    wanted = views.upper().split("+")
    present = {view.upper() for own in studies.values() for s in own for view in s.positions} - {""}
    if not present:
        raise InputError(f"views={views} needs view positions, and these files give none")
    for view in wanted:
        if view not in present:
            raise unknown("view", view, present)
    for view, same, kind in (("LATERAL", "LL", "lateral"), ("PA", "POSTERO_ANTERIOR", "PA")):
        if view in wanted and same in present and same not in wanted:
            _log.warning(f"images marked {same} are {kind} too; add +{same} to views to keep them")
    return wanted
