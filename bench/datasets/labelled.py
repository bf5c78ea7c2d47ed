"""Tables of images and labels without reports. CheXpert's and NIH's own become plain manifests."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from metrics.base.errors import InputError, first_few, unknown
from metrics.clinical.reference_labels import label_columns, label_value
from metrics.readers.delimited import column_key
from metrics.readers.table import Row, read_id

_log = logging.getLogger(__name__)

COLUMNS = ("path", "image_index", "finding_labels")
_NIH_SHARED = (
    *("atelectasis", "cardiomegaly", "consolidation", "edema", "effusion", "pneumonia"),
    "pneumothorax",
)
# NIH's No Finding means none of its own labels, which are not CheXpert's.
_NIH_OTHERS = (
    *("emphysema", "fibrosis", "hernia", "infiltration", "mass", "nodule", "pleural_thickening"),
    "no_finding",
)
_CHEXPERT_STUDY = re.compile(r"(patient\d+)/study\d+")


def as_manifest(rows: list[Row], present: Sequence[str], has_images: bool, path: Path) -> list[Row]:
    """The rows with an id, images and a column for each label, if they are in a known layout."""
    if "finding_labels" in present:
        rows = [(place, row | _nih_labels(row, f"{path}, {place}")) for place, row in rows]
        _log.info(
            f"note: of the labels in {path.name}, CheXpert has {len(_NIH_SHARED)}; "
            f"{', '.join(_NIH_OTHERS)} are not scored"
        )
    if has_images:
        return rows
    if "image_index" in present:
        # The release unpacks into images/, and Kaggle's copy into images_001/images and so on.
        files = [*path.parent.glob("images/*.png"), *path.parent.glob("images_*/images/*.png")]
        found = {file.name: str(file.absolute()) for file in files}
        names = [read_id(row.get("image_index"), f"{path}, {at}", "image") for at, row in rows]
        return [
            (place, {"id": name, **row, "images": [found.get(name, name)]})
            for name, (place, row) in zip(names, rows, strict=True)
        ]
    return _chexpert_studies(rows, present, path) if "path" in present else rows


def _nih_labels(row: dict[str, Any], place: str) -> dict[str, int]:
    named = [column_key(name) for name in str(row.get("finding_labels") or "").split("|")]
    for name in named:
        if name not in (*_NIH_SHARED, *_NIH_OTHERS):
            raise InputError(f"{place}: {unknown('NIH label', name, _NIH_SHARED + _NIH_OTHERS)}")
    return {name: int(name in named) for name in _NIH_SHARED}


def _chexpert_studies(rows: list[Row], present: Sequence[str], path: Path) -> list[Row]:
    """CheXpert has a row for each image, and its paths name the patient and the study."""
    files = [
        read_id(row.get("path"), f"{path}, {place}", "path").replace("\\", "/")
        for place, row in rows
    ]
    # Its paths begin with the folder that holds the table, which may have been renamed since.
    parts = PurePosixPath(files[0]).parts
    cut = next((n for n in range(len(parts)) if path.parent.joinpath(*parts[n:]).exists()), 0)
    studies: dict[str, list[tuple[str, Row]]] = defaultdict(list)
    for file, row in zip(files, rows, strict=True):
        study = _CHEXPERT_STUDY.search(file)
        studies[study[0] if study else file].append((file.split("/", cut)[-1], row))
    columns, merged = label_columns(path, present).values(), []
    for name, own in studies.items():
        if len({tuple(label_value(path, row, key) for key in columns) for _, row in own}) > 1:
            places = first_few([place for _, (place, _) in own])
            raise InputError(f"{path}: the rows of {name} have different labels: {places}")
        own.sort(key=lambda each: ("lateral" in PurePosixPath(each[0]).name, each[0]))
        place, cells = own[0][1]
        known = {} if {"id", "study_id"} & set(present) else {"id": name}
        if study := _CHEXPERT_STUDY.fullmatch(name):
            known["patient"] = study[1]
        merged.append((place, known | cells | {"images": [file for file, _ in own]}))
    return merged
