"""R2Gen's layout: annotation.json beside images/."""

from pathlib import Path
from typing import Any

from bench.datasets.dataset import SPLITS, Sample
from metrics.base.errors import InputError
from metrics.base.files import read_json

FILE_NAME = "annotation.json"


def read_annotation(file: Path) -> dict[str, list[Sample]]:
    content, samples = read_json(file), {}
    for split in SPLITS:
        records = content.get(split) if isinstance(content, dict) else None
        if not isinstance(records, list) or not records:
            raise InputError(f"{file} has no {split!r} list with records in it")
        for number, record in enumerate(records, 1):
            if fault := _fault(record):
                raise InputError(f"{file}, {split} record {number}: {fault}")
        samples[split] = [
            Sample(
                str(record["id"]),
                record["report"],
                [image.replace("\\", "/") for image in record["image_path"]],
                *(_text(record.get(key)) for key in ("study_id", "subject_id")),
            )
            for record in records
        ]
    return samples


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _fault(record: Any) -> str | None:
    if not isinstance(record, dict) or not isinstance(record.get("id"), str | int):
        return "it has no id"
    name, report, images = record["id"], record.get("report"), record.get("image_path")
    if not isinstance(report, str) or not report.strip():
        return f"{name!r} has no report"
    if not (isinstance(images, list) and images and all(isinstance(i, str) for i in images)):
        return f"the image_path of {name!r} is not a list of paths"
    return None
