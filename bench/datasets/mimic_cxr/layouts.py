"""MIMIC-CXR in R2Gen's layout and in PhysioNet's."""

import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from bench.datasets.dataset import SPLITS, Dataset, Sample, make_splits
from bench.datasets.mimic_cxr.sections import sections
from bench.datasets.search import locate
from bench.datasets.tables import read_columns
from metrics.base.errors import InputError, first_few, one_line, unknown
from metrics.base.files import read_text
from metrics.base.settings import Config, setting
from metrics.clinical.labelers.official import label_value
from metrics.clinical.labels import LABELS, POSITIVE
from metrics.readers.delimited import column_key

_R2GEN_SIZES = (270_790, 2_130, 3_858)
_OFFICIAL_SIZES = {"train": 368_960, "validate": 2_991, "test": 5_159}
_ARCHIVE = "mimic-cxr-reports.zip"


@dataclass(frozen=True)
class Options(Config):
    unit: Literal["image", "study"] = setting("image", "what one row is")
    sections: Literal["findings", "findings+impression"] = setting("findings", "the report's text")
    views: str = setting("all", "view positions to keep, the first preferred, as in PA+AP+LATERAL")
    max_views: int = setting(2, "with unit=study: images kept of each study", 1, 16)
    labels: Literal["builtin", "file"] = setting("builtin", "file trains on its CheXpert table")
    reports: str = setting("", f"{_ARCHIVE} or its unpacked folder, if it lies elsewhere")


def table_names(kind: str) -> tuple[str, str]:
    return f"mimic-cxr-*-{kind}.csv", f"mimic-cxr-*-{kind}.csv.gz"


def from_annotation(samples: dict[str, list[Sample]], file: Path) -> Dataset:
    splits = make_splits(samples, file, file.parent / "images")
    standard = tuple(len(rows.ids) for rows in splits.values()) == _R2GEN_SIZES
    return Dataset("mimic_cxr", splits, standard_split=standard)


def from_physionet(root: Path, options: Options) -> Dataset:
    table = _table(root, "split")
    rows = read_columns(table, ["dicom_id", "study_id", "subject_id", "split"])
    sizes = Counter(row[3] for row in rows)
    if odd := sizes.keys() - _OFFICIAL_SIZES:
        raise InputError(f"{table}: {unknown('split', min(odd), _OFFICIAL_SIZES)}")
    rank = _view_ranks(root, options)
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
            samples[split] += [
                Sample(name, text, [paths[image] for image in own], study, patient)
                for name, own in units.items()
            ]
    renamed = dict(zip(SPLITS, samples.values(), strict=True))
    splits = make_splits(renamed, table, table.parent, options.max_views)
    dataset = Dataset("mimic_cxr", splits, standard_split=sizes == _OFFICIAL_SIZES)
    if options.labels == "builtin":
        return dataset
    return replace(dataset, labels=_labels(_table(root, "chexpert"), splits["train"].study_ids))


def _table(root: Path, kind: str) -> Path:
    if (path := locate(root, *table_names(kind))) is None:
        wanted = f"mimic-cxr-2.0.0-{kind}.csv.gz"
        raise InputError(f"{root} has no {'annotation.json and no ' * (kind == 'split')}{wanted}")
    return path


def _text(report: str, options: Options) -> str:
    found = sections(report)
    return " ".join(found[name] for name in options.sections.split("+") if name in found)


def _view_ranks(root: Path, options: Options) -> dict[str, int] | None:
    """The images to keep, each with its view's place in the order of preference."""
    if options.views == "all" and options.unit == "image":
        return None
    rows = read_columns(_table(root, "metadata"), ["dicom_id", "viewposition"])
    if options.views == "all":  # frontal views first
        return {image: int(view not in ("PA", "AP")) for image, view in rows}
    wanted, present = options.views.upper().split("+"), {view for _, view in rows if view}
    for view in wanted:
        if view not in present:
            raise unknown("view", view, present)
    return {image: wanted.index(view) for image, view in rows if view in wanted}


@contextmanager
def _reports(root: Path, beside: Path, options: Options) -> Iterator[Callable[[str], str]]:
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
    rows = read_columns(path, ["study_id", *map(column_key, LABELS)])
    spellings = {cell for _, *cells in rows for cell in cells}
    positive = {cell for cell in spellings if label_value(cell, f"{path}: a label") == POSITIVE}
    known = {study: [cell in positive for cell in cells] for study, *cells in rows}
    # A study without a row has no finding marked; with no match at all it is the wrong file.
    if not known.keys() & studies:
        raise InputError(f"{path} labels none of the training studies, {first_few(studies)}")
    return np.array([known.get(study, [False] * len(LABELS)) for study in studies])
