"""MIMIC-CXR in R2Gen's layout and in PhysioNet's."""

import logging
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.mimic_cxr.sections import sections
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import Sample
from bench.datasets.search import locate
from bench.datasets.tables import read_columns
from metrics.base.errors import InputError, first_few, one_line, unknown
from metrics.base.files import read_text
from metrics.base.settings import Config, setting
from metrics.clinical.labelers.official import label_value
from metrics.clinical.labels import LABELS, POSITIVE

_log = logging.getLogger(__name__)

_R2GEN_SIZES = {"train": 270_790, "val": 2_130, "test": 3_858}
_OFFICIAL_SIZES = {"train": 368_960, "validate": 2_991, "test": 5_159}
_ARCHIVE = "mimic-cxr-reports.zip"


@dataclass(frozen=True)
class MimicOptions(Config):
    unit: Literal["image", "study"] = setting("image", "what one row is")
    sections: Literal["findings", "findings+impression"] = setting("findings", "the report's text")
    views: str = setting("all", "view positions to keep, the first preferred: PA+AP+LATERAL+LL")
    max_views: int = setting(2, "with unit=study: images kept of each study", 1, 16)
    labels: Literal["builtin", "file"] = setting("builtin", "file trains on its CheXpert table")
    reports: str = setting(
        "", f"{_ARCHIVE} or its unpacked folder, if it lies elsewhere", file=True
    )


class MimicCxr(DatasetReader):
    """MIMIC-CXR in R2Gen's or PhysioNet's layout (untested on the real files)."""

    Options = MimicOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if first := source.first_annotated:
            return any(re.search(r"p\d\d/p\d{8}/s\d{8}/", str(image)) for image in first.images)
        if source.path.is_file() and not source.path.match("mimic-cxr-*"):
            return False
        return locate(source.folder, *_table_names("split")) is not None

    def load(self, source: Source) -> Dataset:
        if file := source.annotation_file:
            self.refuse_options(file)
            dataset = self.dataset(source.annotation, file.parent / "images", origin=file)
            return replace(dataset, standard_split=_has_r2gens_sizes(dataset))
        table, options = _table(source.folder, "split"), self.options
        samples, is_official = _read_physionet(source.folder, table, options)
        if empty := [split for split, rows in samples.items() if not rows]:
            raise InputError(f"{table} leaves no study for the {empty[0]} split")
        dataset = self.dataset(samples, table.parent, origin=table, max_views=options.max_views)
        # The options and the sections decide which rows are kept, so their counts matter too.
        dataset = replace(dataset, standard_split=is_official and _has_r2gens_sizes(dataset))
        if options.labels == "builtin":
            return dataset
        labels = _labels(_table(source.folder, "chexpert"), dataset.splits["train"].study_ids)
        return replace(dataset, labels=labels)


def _has_r2gens_sizes(dataset: Dataset) -> bool:
    return all(len(rows.ids) == _R2GEN_SIZES[name] for name, rows in dataset.splits.items())


def _table_names(kind: str) -> tuple[str, str]:
    return f"mimic-cxr-*-{kind}.csv", f"mimic-cxr-*-{kind}.csv.gz"


def _read_physionet(
    root: Path, table: Path, options: MimicOptions
) -> tuple[dict[str, list[Sample]], bool]:
    """The samples by split, and whether the table has the official counts."""
    rows = list(read_columns(table, ["dicom_id", "study_id", "subject_id", "split"]))
    sizes = Counter(row[3] for row in rows)
    if odd := sizes.keys() - _OFFICIAL_SIZES:
        raise InputError(f"{table}: {unknown('split', min(odd), _OFFICIAL_SIZES)}")
    positions = _view_positions(root, options)
    rank = None if positions is None else _view_ranks(positions, options)
    studies = defaultdict(list)
    for image, study, patient, split in rows:
        if rank is None or image in rank:
            studies[f"files/p{patient[:2]}/p{patient}/s{study}", study, patient, split].append(
                image
            )

    samples: dict[str, list[Sample]] = {split: [] for split in _OFFICIAL_SIZES}
    is_dicom = bool(studies) and any(table.parent.glob(f"{next(iter(studies))[0]}/*.dcm"))
    suffix = ".dcm" if is_dicom else ".jpg"
    with _reports(root, table.parent, options) as read:
        for (folder, study, patient, split), images in studies.items():
            if not (text := _text(read(f"{folder}.txt"), options)):
                continue
            if rank is not None:
                images.sort(key=rank.__getitem__)
            paths = {image: f"{folder}/{image}{suffix}" for image in images}
            units = {study: images} if options.unit == "study" else {i: [i] for i in images}
            for name, own in units.items():
                kept = own[: options.max_views]
                sample = Sample(name, text, [paths[image] for image in kept], study, patient)
                if positions is not None:
                    view = "+".join(positions[image] for image in kept)
                    sample = sample._replace(attributes={"view": view})
                samples[split].append(sample)
    return dict(zip(SPLITS, samples.values(), strict=True)), sizes == _OFFICIAL_SIZES


def _table(root: Path, kind: str) -> Path:
    if (path := locate(root, *_table_names(kind))) is None:
        wanted = f"mimic-cxr-2.0.0-{kind}.csv.gz"
        raise InputError(f"{root} has no {'annotation.json and no ' * (kind == 'split')}{wanted}")
    return path


def _text(report: str, options: MimicOptions) -> str:
    found = sections(report)
    return " ".join(found[name] for name in options.sections.split("+") if name in found)


def _view_positions(root: Path, options: MimicOptions) -> dict[str, str] | None:
    """Each image's view position, if the options need the metadata table."""
    if options.views == "all" and options.unit == "image":
        return None
    rows = read_columns(_table(root, "metadata"), ["dicom_id", "ViewPosition"])
    return {row[0]: row[1] for row in rows}


def _view_ranks(positions: dict[str, str], options: MimicOptions) -> dict[str, int]:
    """The images to keep, each with its view's place in the order of preference."""
    rows = positions.items()
    if options.views == "all":  # frontal views first
        return {image: int(view not in ("PA", "AP")) for image, view in rows}
    wanted, present = options.views.upper().split("+"), {view for _, view in rows if view}
    for view in wanted:
        if view not in present:
            raise unknown("view", view, present)
    if "LATERAL" in wanted and "LL" in present and "LL" not in wanted:
        _log.warning("images marked LL are lateral too; add +LL to views to keep them")
    return {image: wanted.index(view) for image, view in rows if view in wanted}


@contextmanager
def _reports(root: Path, beside: Path, options: MimicOptions) -> Iterator[Callable[[str], str]]:
    """Reads a report by its path in the release, from a folder or from the release's archive."""
    if options.reports:
        source: Path | None = Path(options.reports).expanduser()
    elif next(beside.glob("files/p*/p*/s*.txt"), None):
        source = beside
    else:
        source = locate(root, _ARCHIVE, _ARCHIVE.removesuffix(".zip"))
    if source is None:
        raise InputError(
            f"{root} has no reports; they come with the MIMIC-CXR release, as {_ARCHIVE}: "
            "put it there, or use --dataset mimic_cxr:reports=PATH"
        )
    if source.is_dir():
        yield lambda name: read_text(source / name)
        return
    try:
        with zipfile.ZipFile(source) as archive:
            yield lambda name: archive.read(name).decode()
    except (zipfile.BadZipFile, KeyError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the reports in {source}: {one_line(error)}") from error


def _labels(path: Path, studies: list[str]) -> np.ndarray:
    rows = list(read_columns(path, ["study_id", *LABELS]))
    spellings = {cell for _, *cells in rows for cell in cells}
    positive = {cell for cell in spellings if label_value(cell, f"{path}: a label") == POSITIVE}
    known = {study: [cell in positive for cell in cells] for study, *cells in rows}
    # A study without a row has no finding marked; with no match at all it is the wrong file.
    if not known.keys() & studies:
        raise InputError(f"{path} labels none of the training studies, {first_few(studies)}")
    return np.array([known.get(study, [False] * len(LABELS)) for study in studies])
