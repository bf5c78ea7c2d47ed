"""The result record, `result.json`: scores and how they came about, and never any report text."""

import base64
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import numpy as np

from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.core.scores import Scores
from metrics.core.signature import fingerprint
from metrics.core.statistic import Floats
from metrics.registry import default_outputs
from metrics.scorer import Scorer

HEADLINE = [name for name, output in default_outputs().items() if output.headline]
FORMAT_VERSION = 1
FILE_NAME = "result.json"

Metrics = dict[str, dict[str, Any]]
"""{name: {"value", "low", "high"}}; a missing value is None and comes with a "reason"."""


@dataclass(frozen=True, kw_only=True)
class Record:
    format_version: int = FORMAT_VERSION
    method: str
    seed: int | None = None
    experiment: str
    """Digest of the method, its settings and its data: equal for the seeds of one row."""
    preset: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    """The settings that differ from the preset's."""
    config: dict[str, Any] = field(default_factory=dict)
    dataset: dict[str, Any]
    split_fingerprint: str
    signature: str
    samples: int
    distinct_reports: int
    metrics: Metrics
    shuffled: Metrics
    validation: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    per_label: dict[str, dict[str, Any]] = field(default_factory=dict)
    roc: dict[str, Any] = field(default_factory=dict)
    replicates: dict[str, str] = field(default_factory=dict)
    """Headline metrics on each bootstrap resample, as base64 of little-endian float32. They let
    tables pool seeds and test differences without the predictions."""

    def value(self, metric: str) -> float | None:
        return self.metrics.get(metric, {}).get("value")

    def gain(self, metric: str) -> float | None:
        """What the images contributed: the score less the shuffled score."""
        value, dealt = self.value(metric), self.shuffled.get(metric, {}).get("value")
        return None if value is None or dealt is None else value - dealt

    def resampled(self, metric: str) -> Floats | None:
        if metric not in self.replicates:
            return None
        packed = base64.b64decode(self.replicates[metric], validate=True)
        return np.frombuffer(packed, "<f4").astype(np.float64)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def scored_fields(
    scorer: Scorer, reports: list[str], scores: Scores, probabilities: Floats | None = None
) -> dict[str, Any]:
    """The fields of a record that scoring fills; `scores` are the scorer's of `reports`."""
    return {
        "split_fingerprint": fingerprint(scorer.ids),
        "signature": scores.signature,
        "samples": scores.samples,
        "distinct_reports": scores.distinct_reports,
        "metrics": scores.as_json()["metrics"],
        "shuffled": {name: score.as_json() for name, score in scorer.shuffled(reports).items()},
        "per_label": scores.per_label,
        "roc": scorer.roc(reports, probabilities) if scores.per_label else {},
        "replicates": {
            name: base64.b64encode(values.astype("<f4").tobytes()).decode()
            for name, values in scores.replicates.items()
            if name in HEADLINE
        },
    }


def check_version(content: Any, path: Path, supported: int) -> None:
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not one of ours: it has no format_version")
    if version > supported:
        raise InputError(f"{path} has format {version}, newer than this release's {supported}")


def read_record(path: Path) -> Record:
    content = read_json(path)
    check_version(content, path, FORMAT_VERSION)
    try:
        record = Record(**{f.name: content[f.name] for f in fields(Record) if f.name in content})
        _validate(record)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged result record: {one_line(error)}") from error
    return record


def _validate(record: Record) -> None:
    for name, kind in get_type_hints(Record).items():
        outer = get_origin(kind) if get_origin(kind) in (dict, list) else kind
        if not isinstance(getattr(record, name), outer):
            raise TypeError(f"{name} has the wrong type")
    if not isinstance(record.dataset.get("name"), str):
        raise TypeError("dataset has no name")
    for name, score in (*record.metrics.items(), *record.shuffled.items()):
        if not isinstance(score.get("value", ""), int | float | None):
            raise TypeError(f"{name} has no numeric value")
    for name in record.replicates:
        record.resampled(name)


def find_records(
    paths: Iterable[Path], skip: Callable[[InputError], None] | None = None
) -> dict[Path, Record]:
    """Every record at or under `paths`. Copies of one run count once.

    An unreadable record is an error, unless there is a `skip` to tell.
    """
    found: dict[tuple[str, str, int | None], tuple[Path, Record]] = {}
    for path in paths:
        files = [path] if path.is_file() else sorted(path.rglob(FILE_NAME))
        if not files:
            raise InputError(f"there is no {FILE_NAME} under {path}")
        for file in files:
            try:
                record = read_record(file)
            except InputError as error:
                if skip is None:
                    raise
                skip(error)
                continue
            key = (record.signature, record.experiment, record.seed)
            other, earlier = found.setdefault(key, (file, record))
            if any(earlier.value(name) != record.value(name) for name in record.metrics):
                conflict = InputError(f"{file} and {other} are the same run with different scores")
                if skip is None:
                    raise conflict
                skip(conflict)
            elif (file.parent / "predictions.jsonl").exists():  # the run itself, not an export
                found[key] = (file, record)
    return dict(found.values())
