"""MIMIC-CXR in R2Gen's layout and in PhysioNet's."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern
from typing import Literal, NoReturn

import numpy as np

from bench.datasets.context import from_dicom, iso_day, safe_indication, warn_of_unread
from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.files import locate, named_path, read_columns
from bench.datasets.mimic_reports import ARCHIVE, find_reports, read_reports
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import (
    Sample,
    StudyOptions,
    Unit,
    select,
    shared_view,
    target,
    with_text,
)
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import setting
from metrics.clinical.labelers.official import label_value
from metrics.clinical.labels import LABELS, POSITIVE

_log = logging.getLogger(__name__)

_R2GEN_SIZES = {"train": 270_790, "val": 2_130, "test": 3_858}
_OFFICIAL_SIZES = {"train": 368_960, "validate": 2_991, "test": 5_159}
_FOLDER = re.compile(r"p\d\d/p(\d{8})/s(\d{8})/")
_UNKNOWN = ("", "")

Samples = dict[str, list[Sample]]
Metadata = Mapping[str, tuple[str, str]]
"""Each image's view position and date."""


@dataclass(frozen=True)
class MimicOptions(StudyOptions):
    unit: Unit = setting("image", "what one row is")
    labels: Literal["builtin", "file"] = setting("builtin", "file trains on its CheXpert table")
    reports: str = setting("", f"{ARCHIVE} or its unpacked folder, if it lies elsewhere", file=True)
    tables: str = setting("", "the folder of PhysioNet's tables, if they lie elsewhere", file=True)


class MimicCxr(DatasetReader):
    """MIMIC-CXR in R2Gen's or PhysioNet's layout (untested on the real files)."""

    Options = MimicOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if first := source.first_annotated:
            return any(_FOLDER.search(str(image)) for image in first.images)
        if source.path.is_file() and not source.path.match("mimic-cxr-*"):
            return False
        return locate(source.folder, *_table_names("split")) is not None

    def load(self, source: Source) -> Dataset:
        file = source.annotation_file
        root = file.parent if file else source.folder
        if file:
            samples, is_official = self._r2gens(source.annotation, file), True
            dataset = self.dataset(samples, root / "images", origin=file)
        else:
            table = self._table(root, "split")
            beside = root if self.options.tables else table.parent
            samples, is_official = self._physionets(root, beside, table)
            dataset = self.dataset(samples, beside, origin=table)
        # The options and the sections decide which rows are kept, so their counts matter too.
        dataset = replace(dataset, standard_split=is_official and _has_r2gens_sizes(dataset))
        if self.options.labels == "builtin" or "train" not in dataset.splits:
            return dataset
        labels = _labels(self._table(root, "chexpert"), dataset.splits["train"].study_ids)
        return replace(dataset, labels=labels)

    def _physionets(self, root: Path, beside: Path, table: Path) -> tuple[Samples, bool]:
        """The samples by split, and whether the table has the official counts."""
        options, metadata = self.options, self._metadata(root)
        sizes, images, unlisted = Counter[str](), defaultdict(list), []
        columns = ["dicom_id", "study_id", "subject_id", "split"]
        for image, study, patient, split in read_columns(table, columns):
            sizes[split] += 1
            if image in metadata or not self._orders_views:
                images[study, intern(patient), intern(split)].append(image)
            else:
                unlisted.append(image)
        if unlisted:
            _log.warning(
                f"{len(unlisted):,} images are left out, since the metadata table has no row for "
                f"them: {first_few(unlisted)}"
            )
        if odd := sizes.keys() - _OFFICIAL_SIZES:
            raise InputError(f"{table}: {unknown('split', min(odd), _OFFICIAL_SIZES)}")

        folders = [_folder(patient, study) for study, patient, _ in images]
        is_dicom = bool(folders) and any(beside.glob(f"{folders[0]}/*.dcm"))
        suffix = ".dcm" if is_dicom else ".jpg"
        source = self._reports(root, beside) or _no_reports(root)
        reports = read_reports(source, [f"{folder}.txt" for folder in folders])
        studies: Samples = {split: [] for split in _OFFICIAL_SIZES}
        for folder, ((study, patient, split), own) in zip(folders, images.items(), strict=True):
            _, findings, impression, indication = reports[f"{folder}.txt"]
            facts = [metadata.get(image, _UNKNOWN) for image in own]
            sample = Sample(
                study,
                target(findings, impression, options.sections),
                [f"{folder}/{image}{suffix}" for image in own],
                study,
                patient,
                positions=tuple([position for position, _ in facts]),
                indication=indication,
                date=facts[0][1],
            )
            studies[split].append(sample)
        del reports, metadata, images
        named = dict(zip(SPLITS, studies.values(), strict=True))
        rows = select(named, options, table, lambda study, path: _dicom_id(path))
        return rows, sizes == _OFFICIAL_SIZES

    def _r2gens(self, records: Samples, file: Path) -> Samples:
        """R2Gen's file has the findings alone, and the rest comes from PhysioNet's files."""
        options, root = self.options, file.parent
        metadata, source = self._metadata(root), self._reports(root, root)
        if source is None and options.sections != "findings":
            _no_reports(root)
        if source is not None:
            records = _with_reports(records, source, options.sections, file)
        if metadata:
            records = {name: [_placed(r, metadata) for r in rows] for name, rows in records.items()}
        if options.unit == "study":
            records = {name: _studies(rows, file) for name, rows in records.items()}
        if self._orders_views:
            return select(records, options, file, _record_id)
        if options.sections == "findings":  # a record without them is a fault of the file
            return records
        return with_text(records, options.sections, file)

    @property
    def _orders_views(self) -> bool:
        return self.options.unit == "study" or self.options.views != "all"

    def _metadata(self, root: Path) -> Metadata:
        """Empty without the table, unless the options need it."""
        is_needed = self._orders_views
        table = self._table(root, "metadata") if is_needed else self._find(root, "metadata")
        if table is None:
            return {}
        rows = read_columns(table, ["dicom_id", "ViewPosition"], ["StudyDate", "StudyTime"])
        metadata, days = {}, set()
        for image, view, day, time in rows:
            metadata[image] = intern(view), from_dicom(day, time)
            days.add(day)
        warn_of_unread(days, iso_day, table)
        return metadata

    def _reports(self, root: Path, beside: Path) -> Path | None:
        return named_path(self.options, "reports") or find_reports(root, beside)

    def _find(self, root: Path, kind: str) -> Path | None:
        named = named_path(self.options, "tables")
        if named is None:
            return locate(root, *_table_names(kind))
        if not locate(folder := Source(named).folder, *_table_names("*")):
            raise InputError(f"{folder} has no table named like mimic-cxr-2.0.0-metadata.csv.gz")
        return locate(folder, *_table_names(kind)) or locate(root, *_table_names(kind))

    def _table(self, root: Path, kind: str) -> Path:
        if (path := self._find(root, kind)) is None:
            also = "annotation.json and no " if kind == "split" else ""
            raise InputError(
                f"{root} has no {also}mimic-cxr-2.0.0-{kind}.csv.gz; "
                "if PhysioNet's tables lie elsewhere, use --dataset mimic_cxr:tables=FOLDER"
            )
        return path


def _has_r2gens_sizes(dataset: Dataset) -> bool:
    return all(len(rows.ids) == _R2GEN_SIZES[name] for name, rows in dataset.splits.items())


def _table_names(kind: str) -> tuple[str, str]:
    return f"mimic-cxr-*-{kind}.csv", f"mimic-cxr-*-{kind}.csv.gz"


def _no_reports(root: Path) -> NoReturn:
    raise InputError(
        f"{root} has no reports; they come with the MIMIC-CXR release, as {ARCHIVE}: "
        "put it there, or use --dataset mimic_cxr:reports=PATH"
    )


def _folder(patient: str, study: str) -> str:
    return f"files/p{patient[:2]}/p{patient}/s{study}"


def _dicom_id(path: str) -> str:
    return path[path.rfind("/") + 1 :].rpartition(".")[0]


def _record_id(record: Sample, path: str) -> str:
    return record.id if len(record.images) == 1 else _dicom_id(path)


def _owners(record: Sample, file: Path) -> tuple[str, str]:
    """Its patient and its study."""
    if record.images and (match := _FOLDER.search(str(record.images[0]))):
        return match[1], match[2]
    if record.patient and record.study:
        return record.patient, record.study
    raise InputError(f"{file}: the record {record.id!r} has no subject_id or no study_id")


def _with_reports(records: Samples, source: Path, sections: str, file: Path) -> Samples:
    names = {
        split: [f"{_folder(*_owners(row, file))}.txt" for row in rows]
        for split, rows in records.items()
    }
    reports = read_reports(source, dict.fromkeys(name for own in names.values() for name in own))

    def completed(row: Sample, name: str) -> Sample:
        _, findings, impression, indication = reports[name]
        if indication and " ".join(row.report.split()) != findings:  # by another parser than ours
            indication = safe_indication(indication, row.report)
        text = row.report if sections == "findings" else target(row.report, impression, sections)
        return row._replace(report=text, indication=indication)

    return {split: list(map(completed, rows, names[split])) for split, rows in records.items()}


def _placed(record: Sample, metadata: Metadata) -> Sample:
    facts = [metadata.get(_dicom_id(str(image)), _UNKNOWN) for image in record.images]
    positions, view = shared_view(tuple([position for position, _ in facts]))
    attributes = {**view, **record.attributes} if record.attributes else view
    date = facts[0][1] if facts else ""
    return record._replace(positions=positions, date=date, attributes=attributes)


def _studies(records: list[Sample], file: Path) -> list[Sample]:
    """R2Gen has a record for each image."""
    groups = defaultdict(list)
    for record in records:
        groups[_owners(record, file)].append(record)
    return [
        own[0]._replace(
            id=study,
            study=study,
            patient=patient,
            images=[image for record in own for image in record.images],
            positions=[view for r in own for view in r.positions or [""] * len(r.images)],
        )
        for (patient, study), own in groups.items()
    ]


def _labels(path: Path, studies: list[str]) -> np.ndarray:
    rows = list(read_columns(path, ["study_id", *LABELS]))
    spellings = {cell for _, *cells in rows for cell in cells}
    positive = {cell for cell in spellings if label_value(cell, f"{path}: a label") == POSITIVE}
    known = {study: [cell in positive for cell in cells] for study, *cells in rows}
    # A study without a row has no finding marked; with no match at all it is the wrong file.
    if not known.keys() & studies:
        raise InputError(f"{path} labels none of the training studies, {first_few(studies)}")
    return np.array([known.get(study, [False] * len(LABELS)) for study in studies])
