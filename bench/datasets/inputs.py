"""What a method is given of a split: the inputs that it asks for, and no others."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset, Split
from bench.datasets.image_cache import Originals, checksums, files_of, originals
from bench.datasets.images import IMAGE_VERSION, SIDE, require_decoding
from methods.interface import Context, Original, Prior, Runtime, Studies
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest

_log = logging.getLogger(__name__)

_SHORTEST_QUOTE = 4  # in words; "Pneumonia." may well be both an indication and an impression

_YEAR_FIRST = re.compile(r"\d+|\d{4}[-\d/.:+ TZ]*")  # or a plain count of the patient's studies
_WHOLE_PARTS = 4  # year, month, day and hour; a fraction of a second may have any length


def given(
    dataset: Dataset,
    name: str,
    inputs: Collection[str],
    runtime: Runtime,
    version: int = IMAGE_VERSION,
    pixels: Studies | None = None,
) -> Studies:
    """The studies of the split `name`, with these `inputs`. `pixels` saves loading them again.

    `version` is a stored model's `image_version`. Files that it decoded otherwise are refused.
    """
    require_inputs(dataset, name, inputs)
    split = dataset.split(name)
    if version != IMAGE_VERSION and {"pixels", "originals"} & set(inputs):
        require_decoding(chain.from_iterable(files_of(split.images)), version)
    views = originals(split.images, runtime) if "originals" in inputs else None
    if "pixels" not in inputs:
        pixels = without_pixels(len(split.ids), max(map(len, views)) if views else 1)
    elif pixels is None:
        pixels = split.images(runtime)
    if set(inputs) <= {"pixels"}:
        return pixels
    indications = _indications(split) if "indication" in inputs else [""] * len(split.ids)
    context = [
        Context(_positions(split, row, views), indication)
        for row, indication in enumerate(indications)
    ]
    if "prior" in inputs:
        # Never from validation or test for another split, whose references would reach training.
        sources = [(split, views)]
        if name != "train" and (train := dataset.splits.get("train")):
            sources.append((train, views and originals(train.images, runtime)))
        for row, (count, source, rows) in earlier_studies([each for each, _ in sources]).items():
            context[row] = replace(context[row], prior=_prior(*sources[source], rows, count))
    return replace(pixels, context=context, original_views=views)


def require_inputs(dataset: Dataset, name: str, inputs: Collection[str]) -> None:
    """Raise unless the split `name` can supply these `inputs`. No image is read."""
    split, place = dataset.split(name), f"the {name} split of this {dataset.name} data"
    if "indication" in inputs and not any(split.indications or ()):
        raise InputError(f"the method reads each study's indication, and {place} has none")
    if "prior" in inputs and not (split.patients and any(split.dates or ())):
        lacking = "dates" if split.patients else "patients"
        raise InputError(f"the method reads each study's prior, and {place} names no {lacking}")


def without_pixels(count: int, views: int) -> Studies:
    """Studies for a method that does not ask for the 256-pixel squares."""
    return Studies(np.empty((0, SIDE, SIDE), np.uint8), np.zeros((count, views), np.int64))


def inputs_digest(studies: Studies) -> str:
    """Changes with anything that a method can read of these studies."""
    parts: list[object] = [studies.key, studies.views.tolist()]
    if studies.original_views is not None:
        parts.append([_sums(views) for views in studies.original_views])
    if studies.context is not None:
        parts.append([(c.positions, c.indication, _facts(c.prior)) for c in studies.context])
    return digest(*parts)[:16]


def image_checksums(studies: Studies) -> NDArray[np.uint64]:
    """(studies, views), by which an image is known again; no column if the method reads none."""
    if len(studies.pixels):
        return checksums(studies)[studies.views]
    if studies.original_views is None:
        return np.empty((len(studies), 0), np.uint64)
    columns = range(studies.views.shape[1])
    table = [[own[view % len(own)].checksum for view in columns] for own in studies.original_views]
    return np.array(table, np.uint64)


def _sums(views: Sequence[Original]) -> list[int]:
    return [view.checksum for view in views]


def _facts(prior: Prior | None) -> object:
    return prior and (prior.report, prior.positions, _sums(prior.original_views), prior.number)


def _positions(split: Split, row: int, views: Originals | None) -> tuple[str, ...]:
    if views is None:
        return ()
    known = tuple(split.positions[row]) if split.positions else ()
    return known if len(known) == len(views[row]) else ("",) * len(views[row])


def _prior(split: Split, views: Originals | None, rows: Sequence[int], count: int) -> Prior:
    """`rows` are all of one study, which a dataset may have as a row for each image."""
    positions = {
        view.checksum: (view, position)
        for row in rows
        for view, position in zip(
            views[row] if views else (), _positions(split, row, views), strict=True
        )
    }.values()
    return Prior(
        split.reports[rows[0]],
        tuple(position for _, position in positions),
        tuple(view for view, _ in positions),
        count,
    )


def _indications(split: Split) -> list[str]:
    """A file in which the whole report stands as the indication must not hand over the answer."""
    indications, quoting = list(split.indications or ()), []
    for row, report in enumerate(split.reports):
        words = report.lower().split()
        indication = " ".join(indications[row].lower().split())
        if len(words) >= _SHORTEST_QUOTE and " ".join(words) in indication:
            indications[row] = ""
            quoting.append(split.ids[row])
    if quoting:
        _log.warning(
            f"{len(quoting):,} indications hold their study's own report, so they are left out: "
            f"{first_few(quoting)}"
        )
    return indications


class Earlier(NamedTuple):
    studies: int
    """How many of the patient's studies are strictly earlier."""
    source: int
    """Which split the latest of them lies in."""
    rows: list[int]
    """Its rows there."""


@dataclass
class _Study:
    dates: list[str] = field(default_factory=list)
    rows: dict[int, list[int]] = field(default_factory=dict)


def earlier_studies(splits: Sequence[Split]) -> dict[int, Earlier]:
    """For each row of the first split that has one, its latest earlier study in any of them."""
    patients: dict[str, dict[str, _Study]] = defaultdict(lambda: defaultdict(_Study))
    for source, split in enumerate(splits):
        known = zip(split.patients or (), split.study_ids, split.dates or (), strict=False)
        for row, (patient, name, date) in enumerate(known):
            if date:
                patients[patient][name].dates.append(_sortable(date))
                patients[patient][name].rows.setdefault(source, []).append(row)
    found: dict[int, Earlier] = {}
    for studies in patients.values():
        _require_one_form([date for study in studies.values() for date in study.dates])
        # By name within a date, so that the order of the file decides nothing.
        ordered = sorted((max(study.dates), name) for name, study in studies.items())
        for study in (study for study in studies.values() if 0 in study.rows):
            start = min(study.dates)
            # A day is not earlier than an hour of that day.
            if names := [
                name for end, name in ordered if end < start and not start.startswith(end)
            ]:
                source, rows = next(iter(studies[names[-1]].rows.items()))
                found |= dict.fromkeys(study.rows[0], Earlier(len(names), source, rows))
    return found


def _sortable(date: str) -> str:
    if not _YEAR_FIRST.fullmatch(date.strip()):
        raise InputError(f"the date {date!r} cannot be put in order; write it as 2020-01-31")
    return "-".join(re.findall(r"\d+", date))


def _require_one_form(dates: Sequence[str]) -> None:
    """As text, 2020-10-1 would come before 2020-9-1, and a later report would be handed over."""
    forms = {tuple(map(len, date.split("-")[:_WHOLE_PARTS])): date for date in dates}
    longest = max(forms, key=len)
    for form, date in forms.items():
        if form != longest[: len(form)]:
            raise InputError(
                f"one patient's dates {date!r} and {forms[longest]!r} cannot be put in order; "
                "write them with the same number of digits, as in 2020-01-31"
            )
