"""CheXpert Plus, as Stanford AIMI hands it out: one table, with a row for each image."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from sys import intern

from bench.datasets.context import ordinal, safe_indication, warn_of_unread
from bench.datasets.dataset import Dataset
from bench.datasets.files import as_written, find_images, locate, named_path, read_columns
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import Sample, StudyOptions, select, target, without_scrap
from metrics.base.errors import InputError, unknown
from metrics.base.settings import setting
from metrics.base.storage import digest

_log = logging.getLogger(__name__)

_TABLES = ("df_chexpert_plus_*.csv", "df_chexpert_plus_*.csv.gz")
_CORRUPT = "train/patient32368/study1/view1_frontal."  # by the account of other loaders
_OFFICIAL_SIZES = {"train": 223_227, "valid": 234}  # images, without that one
_VALIDATION_SHARE = 0.01
_PATH = re.compile(r"(?:^|/)((?:train|valid)/(patient\d+)/(study\d+)/[^/]+)$")
_COLUMNS = (
    *("path_to_image", "split", "frontal_lateral", "ap_pa", "patient_report_date_order"),
    *("section_findings", "section_impression", "section_clinical_history", "section_history"),
)
_ATTRIBUTES = (
    *("age", "sex", "race", "ethnicity", "interpreter_needed", "insurance_type", "recent_bmi"),
    "deceased",
)


@dataclass(frozen=True)
class ChexpertPlusOptions(StudyOptions):
    images: str = setting("", "the folder of PNG/ or DICOM/, if it lies elsewhere", file=True)


class ChexpertPlus(DatasetReader):
    """CheXpert Plus as it is downloaded (untested on the real files)."""

    Options = ChexpertPlusOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if source.path.is_file():
            return any(map(source.path.match, _TABLES))
        return source.annotation_file is None and locate(source.path, *_TABLES) is not None

    def load(self, source: Source) -> Dataset:
        options = self.options
        table = source.path if source.path.is_file() else locate(source.path, *_TABLES)
        if table is None:
            raise InputError(f"{source.path} has no df_chexpert_plus_240401.csv")
        studies, sizes = _read(table, options.sections)
        # The release has no test split, and ReXrank tests on `valid`.
        splits = _set_validation_aside(studies["train"]) | {"test": studies["valid"]}
        splits = {name: list(filter(_is_readable, own)) for name, own in splits.items()}
        samples, images = find_images(
            select(splits, options, table),
            named_path(options, "images") or source.folder,
            "unpack PNG/ there, or use --dataset chexpert_plus:images=FOLDER",
            prefer=".png",
        )
        is_standard = sizes == _OFFICIAL_SIZES and (options.unit, options.views) == ("study", "all")
        return replace(self.dataset(samples, images, origin=table), standard_split=is_standard)


def _read(table: Path, sections: str) -> tuple[dict[str, list[Sample]], Counter[str]]:
    """The studies of each split, and its number of images. The table's order decides nothing."""
    found: dict[str, dict[str, Sample]] = {split: {} for split in _OFFICIAL_SIZES}
    views, sizes, orders = defaultdict(list), Counter[str](), set()
    for row in read_columns(table, _COLUMNS, _ATTRIBUTES):
        path, split, side, direction, order, findings, impression, *rest = row
        if split not in found:
            raise InputError(f"{table}: {unknown('split', split, found)}")
        if not (match := _PATH.search(path.replace("\\", "/"))):
            raise InputError(
                f"{table}: {path[:80]!r} is not a path like train/patient1/study1/view1_frontal.jpg"
            )
        path, patient, name = match[1], intern(match[2]), f"{match[2]}_{match[3]}"
        sizes[split] += not path.startswith(_CORRUPT)
        orders.add(order)
        position = direction if side == "Frontal" and direction in ("PA", "AP") else side
        views[name].append((path, intern(position)))
        if name in found[split] and str(found[split][name].images[0]) < path:
            continue  # the text is that of a study's first image
        history = " ".join(dict.fromkeys(filter(None, rest[:2])))
        found[split][name] = Sample(
            name,
            target(without_scrap(as_written(findings)), as_written(impression), sections),
            [path],
            name,
            patient,
            {key: intern(value) for key, value in zip(_ATTRIBUTES, rest[2:], strict=True) if value},
            indication=safe_indication(history, findings, impression),
            date=intern(ordinal(order)),
        )
    warn_of_unread(orders, ordinal, table)

    def with_views(study: Sample) -> Sample:
        images, positions = zip(*sorted(dict(views[study.id]).items()), strict=True)
        return study._replace(images=images, positions=positions)

    return {s: [with_views(own[name]) for name in sorted(own)] for s, own in found.items()}, sizes


def _is_readable(study: Sample) -> bool:
    if is_corrupt := str(study.images[0]).startswith(_CORRUPT):
        _log.info(f"{study.id} is left out, since its image is corrupt in the release")
    return not is_corrupt


def _set_validation_aside(studies: list[Sample]) -> dict[str, list[Sample]]:
    """The same patients whatever the options; nothing if the table has `valid` alone."""
    if not studies:
        return {}
    patients = sorted({study.patient for study in studies}, key=digest)
    chosen = set(patients[: ceil(_VALIDATION_SHARE * len(patients))])
    return {
        "train": [study for study in studies if study.patient not in chosen],
        "val": [study for study in studies if study.patient in chosen],
    }
