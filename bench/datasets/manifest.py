"""A user's own data, from a CSV or JSON Lines manifest."""

import re
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bench.datasets.columns import SECTIONS, with_context
from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.reader import DatasetReader, Source, in_splits
from bench.datasets.samples import Sample, attributes_of
from bench.datasets.split_column import find_split_column, split_name
from bench.datasets.targets import Sections
from bench.datasets.views import view_lists
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import Config, setting
from metrics.readers.reports import read_id, read_report, read_rows

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_COLUMNS = {
    "id": ("id", "study_id"),
    "images": ("images", "image", "image_path", "image_paths"),
    "report": ("report", "findings", "impression"),
    "patient": ("patient", "patient_id", "subject_id"),
}
_KNOWN = {"split", *(name for names in _COLUMNS.values() for name in names)}


@dataclass(frozen=True)
class ManifestOptions(Config):
    seed: int = setting(0, "of the split, where the manifest has none", 0)
    max_views: int = setting(0, "images kept of each study; 0 keeps all", 0)
    split_column: str = setting("", "the column that holds the split, or none to use no column")
    sections: Literal["report", Sections] = setting(
        "report", "the text to be written; without a report column, the findings"
    )
    frontal_first: bool = setting(False, "put the frontal image first; needs a view column")


class Custom(DatasetReader):
    """Your own data: --data is a CSV or JSON Lines manifest."""

    Options = ManifestOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        return source.path.is_file() or source.annotation_file is not None

    def load(self, source: Source) -> Dataset:
        path, options = source.path, self.options
        samples: list[Sample] | dict[str, list[Sample]]
        if file := source.annotation_file:
            samples, images, path, seed = source.annotation, file.parent / "images", file, 0
        elif path.suffix.lower() in _SUFFIXES:
            samples = _read_manifest(path, options.split_column)
            images, seed = path.parent, options.seed
        else:
            raise InputError(f"{path} is not a manifest: a .csv, .tsv or .jsonl file")
        # Divided before any study is left out, so that each target has the same split.
        splits, is_drawn = in_splits(samples, seed, self.unsplit_is_test)
        splits = with_context(splits, options.sections, options.frontal_first, path)
        dataset = self.dataset(splits, images, origin=path, max_views=options.max_views)
        return replace(dataset, drawn_split=is_drawn)


def _read_manifest(path: Path, split_column: str) -> list[Sample] | dict[str, list[Sample]]:
    """The samples by split, or in one list if the manifest has no split."""
    rows = read_rows(path, _KNOWN, True)
    if not rows:
        raise InputError(f"{path} holds no studies")
    present = list(dict.fromkeys(key for _, row in rows for key in row))
    keys = {k: next((n for n in names if n in present), "") for k, names in _COLUMNS.items()}
    for key in ("id", "images", "report"):
        if not keys[key]:
            raise InputError(f"{path} has no {key} column among {first_few(present, 8)}")

    sections = [key for key in SECTIONS if key in present]
    further = [key for key in present if key not in (*keys.values(), *sections, "study_id")]
    column = find_split_column([row for _, row in rows], further, split_column, path)
    further = [key for key in further if key not in (column, "split")]
    samples: dict[str, list[Sample]] = {}
    for line, row in rows:
        place = f"{path}, {line}"
        sample = Sample(
            read_id(row.get(keys["id"]), place),
            read_report(row, ["report"], place) if keys["report"] == "report" else "",
            _images(row.get(keys["images"]), place),
            read_id(row.get("study_id"), place) if "study_id" in present else None,
            read_id(row.get(keys["patient"]), place, "patient") if keys["patient"] else None,
            _attributes(row, further, sections, place),
        )
        split = split_name(row.get(column)) if column else "all"
        if split is None:
            given = str(row.get(column or "", "")).strip()
            raise InputError(f"{place}: {unknown('split', given, SPLITS)}")
        samples.setdefault(split, []).append(sample)
    return samples if column else samples["all"]


def _attributes(
    row: dict[str, Any], further: list[str], sections: list[str], place: str
) -> Mapping[str, str]:
    """With the sections among them, for `with_context` to take out."""
    texts = {key: read_report({key: row.get(key)}, [key], place) for key in sections}
    return {**attributes_of(row, further), **view_lists(row), **texts}


def _images(value: Any, place: str) -> list[str]:
    if isinstance(value, str) and value.strip().startswith("["):  # a list, as pandas writes one
        with suppress(ValueError, SyntaxError):
            value = literal_eval(value.strip())
    names = re.split("[;|\n]", value) if isinstance(value, str) else value
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"{place}: images must be a list of paths, or paths divided by ; or |")
    return [name.strip().replace("\\", "/") for name in names if name.strip()]
