"""Rows made from whole studies, by the options that the large datasets share."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench.datasets.samples import Sample
from bench.datasets.targets import ABOUT_SECTIONS, Sections, with_text
from bench.datasets.views import frontal_first, shared_view, with_images
from metrics.base.errors import InputError, unknown
from metrics.base.settings import Config, setting

_log = logging.getLogger(__name__)

Unit = Literal["image", "study"]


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
    image_id: Callable[[Sample, str], str],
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
