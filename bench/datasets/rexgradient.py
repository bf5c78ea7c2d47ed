"""ReXGradient-160K, as it comes from the hub: a JSON file for each split, beside the images."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern

import msgspec

from bench.datasets.context import iso_day, safe_indication, warn_of_unread
from bench.datasets.dataset import Dataset
from bench.datasets.files import (
    Text,
    as_written,
    find_images,
    locate,
    named_path,
    read_studies,
    starts_with_study,
    text_of,
)
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import Sample, StudyOptions, select, target
from metrics.base.errors import InputError
from metrics.base.settings import setting

_SPLITS = {"train": "train", "val": "valid", "test": "test"}
_NAME = "{}_metadata_view_position.json"  # the plain JSON and the CSV mostly lack the views
_TEST_STUDIES = 10_000
_IMAGES = "deid_png"
_NO_VIEW = ("UNKNOWN", "N/A")
_AGE = re.compile(r"(\d+)([DWMY])")
_PER_YEAR = {"D": 365, "W": 52, "M": 12, "Y": 1}


class _Study(msgspec.Struct, rename="pascal"):
    image_path: list[str]
    findings: Text
    impression: Text
    image_view_position: list[Text] | None = None
    indication: Text = None
    study_date: Text = None
    patient: Text = msgspec.field(default=None, name="PatientID")
    patient_sex: Text = None
    patient_age: Text = None


@dataclass(frozen=True)
class RexGradientOptions(StudyOptions):
    images: str = setting("", f"{_IMAGES}/ or its folder, if it lies elsewhere", file=True)


class RexGradient(DatasetReader):
    """ReXGradient-160K as it is downloaded (untested on the real files)."""

    Options = RexGradientOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if source.path.is_file():
            return starts_with_study(source.path, "StudyInstanceUid")
        return source.annotation_file is None and bool(locate(source.path, _NAME.format("*")))

    def load(self, source: Source) -> Dataset:
        options = self.options
        folder = (locate(source.folder, _NAME.format("*")) or source.folder / "absent").parent
        files = {split: folder / _NAME.format(name) for split, name in _SPLITS.items()}
        if not files["train"].exists():
            files = {"test": files["test"]}
        if absent := [file for file in files.values() if not file.exists()]:
            raise InputError(f"there is no {absent[0]}; it is in the release's metadata/ folder")
        studies = {split: _read(file, options.sections) for split, file in files.items()}
        is_whole = len(studies["test"]) == _TEST_STUDIES
        # The release's paths start from metadata/, as in ../deid_png/.
        root = named_path(options, "images") or folder.resolve().parent / _IMAGES
        if not options.images and not root.exists():
            root = source.folder
        samples, images = find_images(
            select(studies, options, folder),
            root / _IMAGES if (root / _IMAGES).exists() else root,
            f"unpack the images with `cat {_IMAGES}.part* | tar --zstd -xf -`, "
            "or use --dataset rexgradient:images=FOLDER",
        )
        is_standard = is_whole and (options.unit, options.views) == ("study", "all")
        return replace(self.dataset(samples, images, origin=folder), standard_split=is_standard)


def _read(file: Path, sections: str) -> list[Sample]:
    samples, days = [], set()
    for name, study in read_studies(file, _Study):
        findings, impression = as_written(study.findings), as_written(study.impression)
        views = [intern(text_of(view)) for view in study.image_view_position or ()]
        if len(views) != len(study.image_path):
            views = [""] * len(study.image_path)
        days.add(day := text_of(study.study_date))
        sample = Sample(
            name,
            target(findings, impression, sections),
            [path.replace("\\", "/").rpartition(f"{_IMAGES}/")[2] for path in study.image_path],
            name,
            text_of(study.patient) or name.partition("_")[0],
            {"sex": text_of(study.patient_sex), "age": _years(text_of(study.patient_age))},
            tuple(["" if view in _NO_VIEW else view for view in views]),
            safe_indication(text_of(study.indication), findings, impression),
            iso_day(day),
        )
        if not sample.images:
            raise InputError(f"{file}, study {name!r}: ImagePath is empty")
        samples.append(sample)
    warn_of_unread(days, iso_day, file)
    return samples


def _years(age: str) -> str:
    """Whole years, from DICOM's 061Y or 011M, so that ages can be sliced as numbers."""
    match = _AGE.fullmatch(age)
    return intern(str(int(match[1]) // _PER_YEAR[match[2]])) if match else age
