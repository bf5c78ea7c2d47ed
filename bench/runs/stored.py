"""What a run folder's JSON files hold. A field's default is what its absence meant in format 1."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.datasets.dataset import Dataset
from bench.datasets.images import SIDE
from bench.datasets.registry import load_stored_dataset
from bench.runs.folds import divided
from leaderboards.record import Validation

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class DataSource:
    """Where the studies came from that a folder's predictions are for."""

    format_version: int = FORMAT_VERSION
    dataset: str
    dataset_options: dict[str, Any] = field(default_factory=dict)
    synthetic: bool = False
    data: str | None = None
    split: str = "test"
    unsplit_is_test: bool = False
    folds: int | None = None
    fold: int | None = None
    """These two are as in a record's `dataset`."""

    def is_at(self, data: Path | str | None) -> bool:
        return absolute(data) == absolute(self.data)

    def load(self, data: Path | None = None) -> Dataset:
        """The dataset again; from `data`, if it has moved."""
        path = data or (Path(self.data) if self.data else None)
        options, whole = self.dataset_options, self.unsplit_is_test
        dataset = load_stored_dataset(self.dataset, path, options, unsplit_is_test=whole)
        return divided(dataset, self.folds, self.fold)


def absolute(data: Path | str | None) -> str | None:
    return None if data is None else str(Path(data).expanduser().resolve())


def source_of(dataset: Dataset, data: Path | None) -> DataSource:
    facts = dataset.describe()
    return DataSource(
        dataset=dataset.name,
        dataset_options=dataset.options,
        synthetic=dataset.synthetic,
        data=absolute(data),
        folds=facts.get("folds"),
        fold=facts.get("fold"),
    )


@dataclass(frozen=True, kw_only=True)
class RunConfig(DataSource):
    """`config.json`: what was trained, and on what."""

    method: str
    code: str | None = None
    """The digest of a plug-in's source."""
    seed: int = 0
    preset: str | None = None
    views: int
    image_side: int = SIDE
    image_version: int = 1
    """How image files were decoded, which new images must be too."""
    test_images: str | None = None
    """A digest of the test split's inputs, by which the run knows it wherever it lies."""
    config: dict[str, Any]
    inputs: tuple[str, ...] = ("pixels",)
    """What the method was given of each study."""


@dataclass(frozen=True)
class RunState:
    """`state.json`: what the finished stages left for the next ones and for the record."""

    trained: bool = False
    training: str | None = None
    """The run's identity without its decoding settings."""
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each file of the saved model."""
    details: dict[str, Any] | None = None
    hardware: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)
    """The revisions of the hub models that training started from."""
    validation: Validation | None = None
    cache_seconds: float = 0.0
    train_seconds: float = 0.0
    generate_seconds: float = 0.0
