"""R2Gen's layout: annotation.json beside images/."""

from pathlib import Path
from typing import Any

import msgspec

from bench.datasets.dataset import SPLITS
from bench.datasets.samples import Sample, attributes_of
from bench.datasets.views import view_lists
from metrics.base.errors import InputError
from metrics.base.files import read_json

FILE_NAME = "annotation.json"


class _Record(msgspec.Struct):
    id: str | int
    report: str
    image_path: list[str]
    study_id: Any = None
    subject_id: Any = None


_NOT_ATTRIBUTES = {*_Record.__struct_fields__, "split"}


def find_annotation(path: Path) -> Path | None:
    """`path` if it is a JSON file, or the annotation file in it or in just one of its folders."""
    if path.is_file():
        return path if path.suffix.lower() == ".json" else None
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    nested = [each for each in path.glob(f"*/{FILE_NAME}") if each.with_name("images").is_dir()]
    return nested[0] if len(nested) == 1 else None


def read_annotation(file: Path) -> dict[str, list[Sample]]:
    """The samples of all three splits, or of the test split if the file has no other."""
    content = read_json(file)
    lists = content if isinstance(content, dict) else {}
    filled = [key for key, value in lists.items() if value and isinstance(value, list)]
    samples = {}
    for split in ["test"] if filled == ["test"] else SPLITS:
        records = lists.get(split)
        if not isinstance(records, list) or not records:
            raise InputError(f"{file} has no {split!r} list with records in it")
        rows: list[Sample] = []
        try:
            for record in records:
                rows.append(_sample(record))
        except msgspec.ValidationError as error:
            raise InputError(f"{file}, {split} record {len(rows) + 1}: {error}") from error
        samples[split] = rows
    return samples


def _sample(raw: Any) -> Sample:
    record = msgspec.convert(raw, _Record)
    if further := [key for key in raw if key not in _NOT_ATTRIBUTES]:
        raw = raw | view_lists(raw)
    return Sample(
        str(record.id),
        record.report,
        [image.replace("\\", "/") for image in record.image_path],
        None if record.study_id is None else str(record.study_id),
        None if record.subject_id is None else str(record.subject_id),
        attributes_of(raw, further),
    )
