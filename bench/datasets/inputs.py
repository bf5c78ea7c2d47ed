"""What a method is given of a split: the inputs that it asks for, and no others."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset, Split
from bench.datasets.image_cache import checksums
from bench.datasets.images import IMAGE_VERSION, SIDE, require_decoding
from bench.datasets.originals import Originals
from bench.datasets.priors import earlier_studies
from bench.datasets.sources import files_of, originals
from methods.interface import Context, Original, Prior, Runtime, Studies
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest

_log = logging.getLogger(__name__)

_SHORTEST_QUOTE = 4  # in words; "Pneumonia." may well be both an indication and an impression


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
