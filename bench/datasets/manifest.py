"""A user's own data, from a CSV or JSON Lines manifest."""

import re
from ast import literal_eval
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.datasets.dataset import SPLITS, Dataset, Sample, make_splits
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.readers.reports import read_id, read_report, read_rows

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_COLUMNS = {
    "id": ("id", "study_id"),
    "images": ("images", "image", "image_path", "image_paths"),
    "report": ("report", "findings"),
    "split": ("split",),
    "patient": ("patient", "patient_id", "subject_id"),
}
_SPLIT_NAMES = {name: name for name in SPLITS} | {"training": "train", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(("valid", "validate", "validation", "dev"), "val")
_SHARES = {"train": 7, "val": 1, "test": 2}


@dataclass(frozen=True)
class Options(Config):
    seed: int = setting(0, "of the split, where the manifest has none", 0)
    max_views: int = setting(0, "images kept of each study; 0 keeps all", 0)


def from_annotation(samples: dict[str, list[Sample]], file: Path, options: Options) -> Dataset:
    return Dataset("custom", make_splits(samples, file, file.parent / "images", options.max_views))


def from_manifest(path: Path, options: Options) -> Dataset:
    rows = read_rows(path, {name for names in _COLUMNS.values() for name in names}, True)
    if not rows:
        raise InputError(f"{path} holds no studies")
    present = list(dict.fromkeys(key for _, row in rows for key in row))
    keys = {k: next((n for n in names if n in present), "") for k, names in _COLUMNS.items()}
    for key in ("id", "images", "report"):
        if not keys[key]:
            raise InputError(f"{path} has no {key} column among {first_few(present, 8)}")

    has_split = any(str(row.get("split") or "").strip() for _, row in rows)
    samples: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    for line, row in rows:
        place = f"{path}, {line}"
        sample = Sample(
            read_id(row.get(keys["id"]), place),
            read_report(row, [keys["report"]], place),
            _images(row.get(keys["images"]), place),
            read_id(row.get("study_id"), place) if "study_id" in present else None,
            read_id(row.get(keys["patient"]), place, "patient") if keys["patient"] else None,
        )
        split = str(row.get("split") or "").strip().lower() if has_split else "train"
        if split not in _SPLIT_NAMES:
            raise InputError(f"{place}: {unknown('split', split, SPLITS)}")
        samples[_SPLIT_NAMES[split]].append(sample)
    if not samples["val"]:
        wanted = ("train", "val") if has_split else SPLITS
        samples |= _divide(samples["train"], wanted, options.seed)
    return Dataset("custom", make_splits(samples, path, path.parent, options.max_views))


def _images(value: Any, place: str) -> list[str]:
    if isinstance(value, str) and value.strip().startswith("["):  # a list, as pandas writes one
        with suppress(ValueError, SyntaxError):
            value = literal_eval(value.strip())
    names = re.split("[;|\n]", value) if isinstance(value, str) else value
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"{place}: images must be a list of paths, or paths divided by ; or |")
    return [name.strip().replace("\\", "/") for name in names if name.strip()]


def _divide(samples: list[Sample], splits: tuple[str, ...], seed: int) -> dict[str, list[Sample]]:
    """Whole patients, in an order that depends on their names and not on the file's order."""

    def owner(sample: Sample) -> str:
        return sample.patient or sample.study or sample.id

    sizes = Counter(map(owner, samples))
    order, place = sorted(sizes, key=lambda name: digest(seed, name)), {}
    for split in splits[1:]:
        wanted = len(samples) * _SHARES[split] / sum(_SHARES[name] for name in splits)
        while wanted > 0 and order:
            place[name := order.pop()] = split
            wanted -= sizes[name]
    return {
        split: [sample for sample in samples if place.get(owner(sample), "train") == split]
        for split in splits
    }
