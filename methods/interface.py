"""What a method is given and what it gives back. Imports without torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from metrics.base.errors import InputError, unknown
from metrics.base.settings import Config
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler

if TYPE_CHECKING:
    from PIL.Image import Image

PRESETS = ("tiny", "lite", "compact", "paper")
INPUTS = ("pixels", "originals", "indication", "prior")
PIXELS = frozenset({"pixels"})

Rows = Sequence[int] | NDArray[np.int64] | slice
ConfigT = TypeVar("ConfigT", bound=Config, default=Any)


class Original(Protocol):
    """One image at its own size."""

    @property
    def checksum(self) -> int:
        """64 bits of a digest of its content."""

    def open(self) -> "Image":
        """Decode it, as 8-bit grey."""


@dataclass(frozen=True, slots=True)
class Prior:
    """The patient's latest study that is strictly earlier than the one in hand."""

    report: str
    positions: tuple[str, ...] = ()
    original_views: tuple[Original, ...] = ()
    """These and `positions` are there if the method also asks for `originals`."""
    number: int = 1
    """Its place among the patient's known studies, from 1."""

    def originals(self) -> list["Image"]:
        """Its views, as `Studies.originals` gives them."""
        return [view.open() for view in self.original_views]


@dataclass(frozen=True, slots=True)
class Context:
    """What was known of a study before it was read. What a method does not ask for is empty."""

    positions: tuple[str, ...] = ()
    """One for each of its originals, as the dataset writes it, such as PA; "" if unknown."""
    indication: str = ""
    prior: Prior | None = None


@dataclass(frozen=True)
class Studies:
    """What a method asks for in `Method.inputs`, and never a study's own report or labels."""

    pixels: NDArray[np.uint8]
    """(images, side, side), grey; usually mapped from disk. Empty unless they are asked for."""
    views: NDArray[np.int64]
    """(studies, views): each study's rows of `pixels`."""
    key: str | None = None
    """Digest of `pixels`. With one, frozen features are cached on disk."""
    context: Sequence[Context] | None = None
    """One for each study, if the method asks for anything but pixels."""
    original_views: Sequence[Sequence[Original]] | None = None
    """What `originals` opens."""

    def __len__(self) -> int:
        return len(self.views)

    def images(self, rows: Rows) -> NDArray[np.uint8]:
        """(len(rows), views, side, side)."""
        if not len(self.pixels):
            raise InputError('a method that reads `images` must have "pixels" in its `inputs`')
        return np.asarray(self.pixels[self.views[rows]])

    def originals(self, row: int) -> list["Image"]:
        """One study's views as grey PIL images, at their own size and with none repeated."""
        if self.original_views is None:
            raise InputError("a method that reads `originals` must have them in its `inputs`")
        return [view.open() for view in self.original_views[row]]

    def take(self, rows: Rows) -> "Studies":
        """The studies at `rows`, sharing these pixels."""
        context, originals = self.context, self.original_views
        if context is not None:
            context = [context[row] for row in np.arange(len(self))[rows]]
        if originals is not None:
            originals = [originals[row] for row in np.arange(len(self))[rows]]
        return Studies(self.pixels, self.views[rows], self.key, context, originals)


@dataclass(frozen=True)
class Prediction:
    """What `Method.generate` gives for one study."""

    report: str
    """The generated text; the scorer cleans it."""
    probabilities: Mapping[str, float] | None = None
    """Per CheXpert label, where the method has them."""
    evidence: Mapping[str, Any] | None = None
    """What the report was built from, as JSON values; shown by `generate --explain`. Text under
    `raw_answer` is also kept in the run folder."""


@dataclass(frozen=True)
class Task:
    """Everything that `train` may learn from."""

    studies: Studies
    """The training split's inputs. The next five fields have a row for each of these studies."""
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
    """The validation split's inputs."""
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
    labeler: Labeler = field(default_factory=load_labeler)
    """For a method that labels text itself. It made `labels`, unless the dataset has its own."""

    @property
    def first_stage(self) -> Path:
        """If this folder exists, it has the saved model of a finished run with the settings of
        `Method.first_stage`, and that run's history as `history.json`."""
        return self.scratch / "first-stage"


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
    inputs: ClassVar[Set[str]] = PIXELS
    """What it is given of each study: a set of `pixels`, `originals`, `indication` and `prior`."""
    quotes: Mapping[str, str] = {}
    """The training reports of `quoted_ids`, by id, while a loaded model is still in its run."""
    unfinished: Path | None = None
    """While `generate` runs, a folder that survives an interruption, for work that is costly to
    repeat. It may not exist yet, and is None where nothing is kept."""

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

    @classmethod
    def inputs_for(cls, config: ConfigT) -> frozenset[str]:
        """The `inputs` of a run with these settings. Override it where a setting decides them."""
        asked: object = cls.inputs
        if not isinstance(asked, Set | list | tuple):
            raise InputError(f"{cls.__name__}.inputs must be a set of {', '.join(INPUTS)}")
        if odd := sorted(str(name) for name in asked if name not in INPUTS):
            raise unknown("input", odd[0], INPUTS)
        return frozenset(asked)

    @classmethod
    def trains(cls, config: ConfigT) -> bool:
        """Whether it learns or selects anything from the training and validation splits. If not,
        it runs on data with a test split alone, and the task that `train` gets may be empty."""
        return True

    @classmethod
    def reads_labels(cls, config: ConfigT, training_only: bool = False) -> bool:
        """Whether the model or its reports depend on the task's `labels`, `labeler` or clinical
        scores, so that another labeler makes another run. With `training_only`, what `calibrate`
        reads does not count."""
        return True

    @classmethod
    def precision(cls, config: ConfigT, device: str) -> str | None:
        """The arithmetic that it trains in on this device, such as `fp32` or `bf16`, for the
        record; None if that is not known."""
        return None

    @classmethod
    def cpu_seconds(cls, config: ConfigT, preset: str) -> float | None:
        """About how long one CPU core trains for each training image, once the caches are filled;
        None if that has not been measured."""
        return None

    @classmethod
    def first_stage(cls, config: ConfigT) -> ConfigT | None:
        """For training in two stages, the settings of a run that stops after the first. If the
        output folder has that run, `train` finds its model at `task.first_stage`."""
        return None

    def studies_per_call(self) -> int | None:
        """For a slow method, the most studies to give `generate` at once. Each call's reports are
        kept, so an interrupted run goes on from there. None gives it a whole split."""
        return None

    def check(self) -> None:
        """Raise `InputError` for what would stop training later, such as unavailable weights."""

    def warm_cache(self, studies: Studies) -> None:
        """Fill any on-disk cache for one split's images; it is not counted as training time."""

    @abstractmethod
    def train(self, task: Task) -> None:
        """Learn from `task`. After an interruption it is called again with the same `scratch`."""

    def calibrate(self, task: Task) -> bool:
        """Fit whatever depends on the settings with `trains=False`, and say if there was any.

        A run that differs from a finished one only in such settings loads that run's model, and
        has this called in place of `train`.
        """
        return False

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

    def quoted_ids(self) -> Sequence[str]:
        """The training studies whose reports only `evidence` needs. The run keeps those outside
        the model, which can then be shared without them."""
        return ()

    @property
    def holds_reports(self) -> bool:
        """Whether what `save` writes contains training reports."""
        return False


class FixedMethod(Method[ConfigT]):
    """A method that learns nothing here, such as a finished model. It needs only `generate`."""

    @classmethod
    def trains(cls, config: ConfigT) -> bool:
        return False

    @classmethod
    def reads_labels(cls, config: ConfigT, training_only: bool = False) -> bool:
        return False

    def train(self, task: Task) -> None:
        """There is nothing to learn."""

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    def load(self, folder: Path) -> None:
        """Nothing was kept. Override it to read weights of your own before `generate`."""
