"""The result record, `result.json`: scores and how they came about, and never any report text."""

import base64
import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from leaderboards import pretraining
from metrics.core.metric import Floats
from metrics.core.scores import Column, Score, Slice
from metrics.registry import default_columns

FORMAT_VERSION = 2
"""Of every stored file."""
FILE_NAME = "result.json"
TEXT_INPUTS = ("indication", "prior")
SEEN = "studies_seen_in_training"
"""The key in `details` of how many of the scored studies have an image that was trained on."""
_STORED_IF_SET = ("reason", "folds", "fold", "fold_runs", "inputs", "corpus", "findings")


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    """For references from a file, the file's name."""
    split: str | None = None
    synthetic: bool = False
    standard_split: bool | None = None
    """None where no standard is known."""
    options: dict[str, Any] = field(default_factory=dict)
    folds: int | None = None
    """In a cross-validation, how many folds all of the studies were divided into."""
    fold: int | None = None
    """Which one of them, from 1; None for the pooled predictions of all."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_stored_fields)


@dataclass(frozen=True)
class TrainedOn(DatasetInfo):
    source: str | None = None
    """The last part of its path, which tells one manifest from another."""


@dataclass(frozen=True)
class Validation:
    """The selected model's scores on the validation split."""

    distinct_reports: int = 0
    metrics: dict[str, Score] = field(default_factory=dict)
    shuffled: dict[str, Score] = field(default_factory=dict)


@dataclass(frozen=True)
class FoldRun:
    """One of the runs whose predictions a cross-validated record pools."""

    folder: str
    """Relative to the folder that holds the record's."""
    distinct_reports: int


class LabelScores(TypedDict):
    support: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float | None


class Curve(TypedDict):
    auc: float
    fpr: list[float]
    tpr: list[float]


class Roc(TypedDict):
    source: NotRequired[str]
    curves: NotRequired[dict[str, Curve]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Record:
    """One system's scores on one split. `metrics` maps each name to a `Score`."""

    format_version: int = FORMAT_VERSION
    method: str
    method_version: int = 1
    seed: int | None = None
    experiment: str
    """Digest of the method, its settings and its data: equal for the seeds of one row."""
    preset: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    """The settings that differ from the preset's."""
    config: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] | None = None
    """What the method was given of each study. None for an outside file that declares nothing."""
    dataset: DatasetInfo
    corpus: str | None = None
    """The public dataset that the studies' ids belong to, whatever file they came in."""
    trained_on: TrainedOn | None = None
    """Only where the model was trained on another dataset than `dataset`."""
    fold_runs: list[FoldRun] | None = None
    split_fingerprint: str
    predictions_digest: str | None = None
    prose_restored: bool = False
    """Whether metrics that read ordinary text got the reports with capitals and punctuation."""
    signature: str
    samples: int
    distinct_reports: int
    metrics: dict[str, Score]
    shuffled: dict[str, Score]
    gains: dict[str, Score] = field(default_factory=dict)
    """Each headline score minus its shuffled score, with the paired interval."""
    outputs: dict[str, Column]
    """As they were stored, one for each of `metrics`. `columns` has them under today's headings."""
    validation: Validation = field(default_factory=Validation)
    details: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    """Of packages, and the revisions of pretrained weights."""
    history: list[dict[str, int | float]] = field(default_factory=list)
    per_label: dict[str, LabelScores] = field(default_factory=dict)
    roc: Roc = field(default_factory=Roc)
    findings: dict[str, dict[str, Score]] | None = None
    """Where the references are labels alone: the rates by label, and for `macro` and `micro`."""
    slices: list[Slice] = field(default_factory=list)
    """The headline metrics by normal, finding, length and seen, where each could be had."""
    replicates: dict[str, str] = field(default_factory=dict)
    """Headline metrics on each bootstrap resample, as base64 of little-endian float32. They let
    tables pool seeds and test differences without the predictions."""
    origin: str | None = None
    """Not stored. Where two folders hold different trainings of one run, this one's folder."""

    def __post_init__(self) -> None:
        # msgspec reports a ValueError from here as it does a wrong type.
        if lacking := self.metrics.keys() - self.outputs.keys():
            raise ValueError(f"outputs lacks {min(lacking)}")
        for name in self.replicates:
            self.resampled(name)
        for name in ("parameters", SEEN):
            if not isinstance(self.details.get(name), int | float | None):
                raise ValueError(f"details.{name} is not a number")

    def __repr__(self) -> str:
        scores = (
            f"{name}={value:.3f}"
            for name, column in self.columns.items()
            if column.headline and (value := self.value(name)) is not None
        )
        return f"Record({self.method}, seed {self.seed}, {self.dataset.name}: {', '.join(scores)})"

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each score's title, direction and signature."""
        usual, found = default_columns(), {}
        for name in self.metrics:
            column = self.outputs[name]
            if name in usual and column.metric == usual[name].metric:
                column = replace(usual[name], signature=column.signature)  # today's headings
            found[name] = column
        return found

    @property
    def row_key(self) -> tuple[str, str | None]:
        """Equal for the records that may be pooled as seeds, given one signature."""
        return self.experiment, self.origin

    @property
    def distinct_by_model(self) -> list[int]:
        """How many different reports each model wrote: one model, or one for each fold."""
        return [run.distinct_reports for run in self.fold_runs or ()] or [self.distinct_reports]

    @property
    def pretrained_on(self) -> list[str]:
        """The datasets that the model is declared to have been pretrained on."""
        return pretraining.declared(self.details.get("pretrained_on"))

    @property
    def pretrained_on_these(self) -> list[str]:
        """Those of them that may hold the studies that were scored."""
        split = self.dataset.split if self.dataset.standard_split else None
        return pretraining.overlapping(self.pretrained_on, self.dataset.name, self.corpus, split)

    def value(self, metric: str) -> float | None:
        return _value(self.metrics.get(metric))

    def gain(self, metric: str) -> float | None:
        """What the images contributed: the score minus the shuffled score."""
        value, shuffled = self.value(metric), _value(self.shuffled.get(metric))
        return None if value is None or shuffled is None else value - shuffled

    def resampled(self, metric: str) -> Floats | None:
        if metric not in self.replicates:
            return None
        packed = base64.b64decode(self.replicates[metric], validate=True)
        return np.frombuffer(packed, "<f4").astype(np.float64)

    def with_scores_of(self, other: "Record") -> "Record":
        """This record, with the scores that only `other` has. Both scored the same predictions."""

        def is_taken(name: str) -> bool:
            if name not in self.metrics:
                return True
            # A score that could not be computed gives way, but an undefined one is a result.
            is_undefined = (self.metrics[name].reason or "").startswith("undefined")
            return self.value(name) is None and not is_undefined and other.value(name) is not None

        taken = list(filter(is_taken, other.metrics))

        def joined(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
            both = ours | {name: theirs[name] for name in taken if name in theirs}
            return {name: both[name] for name in theirs | ours if name in both}

        slices = {(each.by, each.name): each for each in self.slices}
        for theirs in other.slices:
            if (ours := slices.get((theirs.by, theirs.name))) is None:
                slices[theirs.by, theirs.name] = theirs
            elif ours.samples == theirs.samples:
                gaps = {
                    key: joined(gap, theirs.gaps.get(key, {})) for key, gap in ours.gaps.items()
                }
                metrics = joined(ours.metrics, theirs.metrics)
                slices[ours.by, ours.name] = replace(ours, metrics=metrics, gaps=gaps)

        return replace(
            self,
            slices=list(slices.values()),
            metrics=joined(self.metrics, other.metrics),
            shuffled=joined(self.shuffled, other.shuffled),
            gains=joined(self.gains, other.gains),
            outputs=joined(self.columns, other.columns),
            replicates=joined(self.replicates, other.replicates),
            per_label=self.per_label or other.per_label,
            roc=self.roc or other.roc,
            findings=self.findings or other.findings,
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_stored_fields)


def _value(score: Score | None) -> float | None:
    if score is None or score.value is None or not math.isfinite(score.value):
        return None
    return score.value


def _stored_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {k: v for k, v in fields if k != "origin" and not (v is None and k in _STORED_IF_SET)}


def pack(replicates: Floats) -> str:
    return base64.b64encode(replicates.astype("<f4").tobytes()).decode()
