"""What a method is given and what it gives back. Imports without torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from metrics.base.settings import Config

PRESETS = ("tiny", "lite", "paper")

ConfigT = TypeVar("ConfigT", bound=Config, default=Any)


@dataclass(frozen=True)
class Studies:
    """Images, and nothing else: no reference or label can reach `generate` through this."""

    pixels: NDArray[np.uint8]
    """(images, side, side), grey; usually mapped from disk."""
    views: NDArray[np.int64]
    """(studies, views): each study's rows of `pixels`."""
    key: str | None = None
    """Digest of `pixels`. With one, frozen features are cached on disk."""

    def __len__(self) -> int:
        return len(self.views)

    def images(self, rows: Sequence[int] | NDArray[np.int64] | slice) -> NDArray[np.uint8]:
        """(len(rows), views, side, side)."""
        return np.asarray(self.pixels[self.views[rows]])

    def take(self, rows: Sequence[int] | NDArray[np.int64] | slice) -> "Studies":
        """The studies at `rows`, sharing these pixels."""
        return Studies(self.pixels, self.views[rows], self.key)


@dataclass(frozen=True)
class Prediction:
    """What `Method.generate` gives for one study."""

    report: str
    """The generated text; the scorer cleans it."""
    probabilities: Mapping[str, float] | None = None
    """Per CheXpert label, where the method has them."""
    evidence: Mapping[str, Any] | None = None
    """What the report was built from, as JSON values; shown by `generate --explain`."""


@dataclass(frozen=True)
class Task:
    """Everything that `train` may learn from."""

    studies: Studies
    """The training split's images. The next five fields have a row for each of these studies."""
    ids: Sequence[str]
    study_ids: Sequence[str]
    """Equal for rows that are images of one study; the same as `ids` on IU-Xray."""
    reports: Sequence[str]
    """After R2Gen's cleaning: lower-case tokens joined by single spaces, uncut."""
    raw_reports: Sequence[str]
    """As the dataset has them."""
    labels: NDArray[np.bool_]
    """(studies, 14) in the order of `metrics.LABELS`; uncertain counts as absent."""
    validation: Studies
    """The validation split's images."""
    score: Callable[[Sequence[str]], Mapping[str, float]]
    """Scores one report per validation study: `bleu_4`, `cider`, `ce_f1_macro`, …; no METEOR."""
    seed: int
    """All randomness in training must follow from it."""
    scratch: Path
    """Survives an interruption, for checkpoints; deleted when the run is finished."""
    log: Callable[[Sequence[Mapping[str, float]]], None]
    """Takes the training history so far, one mapping per epoch."""
    log_step: Callable[[int, Mapping[str, float]], None] | None = None
    """Takes an optimiser step's number, from 1, with its losses and `learning_rate`."""
    validation_reports: Sequence[str] | None = None
    """Cleaned as `reports` are. They are for a validation loss or a threshold, not for training."""
    patients: Sequence[str] | None = None
    """Each training study's patient, where the dataset names them."""


@dataclass(frozen=True)
class Runtime:
    """Where a method computes and how it reports; nothing here changes what it learns."""

    device: str = "cpu"
    """As torch names it: `cpu`, `cuda`, `cuda:1` or `mps`."""
    cache: Path | None = None
    """A folder for what runs can share, such as frozen features. None keeps nothing."""
    say: Callable[[str], None] = field(default=lambda message: None)
    """Takes one line for the user."""
    progress: Callable[[str, int, int], None] = field(default=lambda task, done, total: None)
    """Takes the name of the work in hand, how much of it is done, and its total."""


class Method(ABC, Generic[ConfigT]):
    """A report generator. The harness trains it, saves it, and has a loaded copy generate.

    config: its settings, an instance of the class's `Config`. Subclass `Method[MyConfig]` to have
        `self.config` type-checked.
    runtime: the device, the cache folder and where messages go; by default the CPU, in silence.
    """

    Config: ClassVar[type[Config]] = Config
    version: ClassVar[int] = 1
    """Raise it when a change to the code changes results, so that old runs are not reused."""
    distributed: ClassVar[bool] = False
    """Whether `train` and `generate` must be called on every rank under torchrun."""

    def __init__(self, config: ConfigT, runtime: Runtime | None = None) -> None:
        self.config = config
        self.runtime = runtime or Runtime()

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        """The settings that differ from `Config`'s defaults for a preset on a dataset."""
        return {}

    @classmethod
    def version_for(cls, config: ConfigT) -> int:
        """The `version` of a run with these settings; a correction may touch only some."""
        return cls.version

    def check(self) -> None:
        """Raise `InputError` for what would stop training later, such as unavailable weights."""

    def warm_cache(self, studies: Studies) -> None:
        """Fill any on-disk cache for one split's images; it is not counted as training time."""

    @abstractmethod
    def train(self, task: Task) -> None:
        """Learn from `task`. After an interruption it is called again with the same `scratch`."""

    @abstractmethod
    def generate(self, studies: Studies) -> list[Prediction]:
        """One prediction per study, independent of the other studies, changing no state."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the trained model into `folder`, which exists."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote into `folder`, on a new instance with the same settings."""

    def describe(self) -> dict[str, Any]:
        """Facts for the result record, as JSON values; `parameters` is shown in tables."""
        return {}

    @property
    def holds_reports(self) -> bool:
        """Whether what `save` writes contains training reports."""
        return False
