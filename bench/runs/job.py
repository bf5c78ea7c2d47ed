"""A run that is to be made: its identity, its folder, and how far it has come."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from bench import migrate
from bench.datasets.dataset import Dataset
from bench.runs.data import TrainingData
from bench.runs.experiment import Experiment
from bench.runs.folder import RunFolder, folder_name
from bench.runs.folds import Fold, Pooled
from bench.runs.results import ScoringOptions, current
from leaderboards.record import Record
from methods.interface import Method, Task
from metrics.base.errors import InputError
from metrics.base.storage import digest
from metrics.clinical.labelers import load_labeler
from metrics.references import FIRST_LABELER
from metrics.scorer import Scorer

FOLDS = "folds"
"""The folder, beside the pooled records' folders, that holds the run folder of each fold."""
_FOLD_SCORING = ScoringOptions(("bleu", "rouge", "cider"))
"""A fold's own record is never ranked, so the user's metrics are computed once, on the pool."""


@dataclass(frozen=True)
class Workspace:
    """What the jobs of one command share: the data, the output folder and the way of scoring."""

    data: TrainingData
    out: Path
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    tensorboard: bool = False

    @property
    def dataset(self) -> Dataset:
        return self.data.dataset

    @cached_property
    def test(self) -> Scorer:
        return self.scoring.scorer(self.dataset)

    @cached_property
    def val(self) -> Scorer:
        """Scores validation as the user asked, which training's own scorer never does."""
        return self.scoring.scorer(self.dataset, "val")

    @cached_property
    def folds(self) -> list["Workspace"]:
        """One for each fold of a cross-validation."""
        path, runtime = self.data.path, self.data.runtime
        return [
            Workspace(
                TrainingData(fold, path, runtime), self.out / FOLDS, _FOLD_SCORING, self.tensorboard
            )
            for fold in (self.dataset.folds if isinstance(self.dataset, Pooled) else ())
        ]

    def data_digest(self, inputs: frozenset[str]) -> str:
        folds = [fold.data_digest(inputs) for fold in self.folds]
        return digest(folds) if folds else self.data.digest_for(inputs)


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    experiment: Experiment
    seed: int
    version: int
    """The method's."""
    split: str = "test"
    """With "val", the run stops at validation, and nothing is generated for the test split."""
    labeler: str = "builtin"
    """That of the training labels."""
    lean: bool = False
    """Whether the training images are neither read nor counted in its identity."""

    @property
    def data(self) -> TrainingData:
        return self.workspace.data.lean if self.lean else self.workspace.data

    def method(self) -> Method:
        """A new, untrained one."""
        return self.experiment.entry.cls(self.experiment.config, self.data.runtime)

    def task(self) -> Task:
        own = self.experiment
        return self.data.task(self.seed, self.folder, own.inputs, self.labeler, own.trains)

    def seen_before(self, split: str) -> int:
        """How many of a split's studies have an image that `init_from`'s model was trained on."""
        start = self.experiment.start
        return (
            start.seen_in_training(self.data.given(self.experiment.inputs)[split]) if start else 0
        )

    @cached_property
    def folds(self) -> list["Job"]:
        """Those that this job pools, if it is a cross-validation."""
        return [replace(self, workspace=fold) for fold in self.workspace.folds]

    @cached_property
    def key(self) -> str:
        """The identity of the experiment on this data, which is the same for all of its seeds."""
        if self.folds:
            return digest([fold.key for fold in self.folds])[:10]
        return self._identity(training_only=False)

    @cached_property
    def training_key(self) -> str:
        """The same without the settings that only decoding reads."""
        return self._identity(training_only=True)

    def _identity(self, training_only: bool) -> str:
        experiment, entry = self.experiment, self.experiment.entry
        data = self.data.digest_for(experiment.inputs)
        parts: list[object] = [
            entry.name,
            entry.code,
            experiment.placeless(experiment.config.identity(training_only)),
            data,
        ]
        if self.version != 1:
            parts.append(self.version)
        if self.labeler != FIRST_LABELER and experiment.reads_labels(training_only):
            parts.append(load_labeler(self.labeler).name)
        return digest(*parts)[:10]

    @property
    def stem(self) -> str:
        return folder_name(self.experiment.entry.name, self.workspace.dataset.name)

    @cached_property
    def folder(self) -> RunFolder:
        name, dataset = f"{self.stem}-{self.key}-seed{self.seed}", self.workspace.dataset
        if isinstance(dataset, Fold):
            name += f"-fold{dataset.number}of{dataset.count}"
        elif self.folds:
            name += f"-{len(self.folds)}folds"
        return RunFolder(self.workspace.out / name)

    @property
    def title(self) -> str:
        title, dataset = f"{self.experiment.label}, seed {self.seed}", self.workspace.dataset
        if isinstance(dataset, Fold):
            return f"{title}, fold {dataset.number} of {dataset.count}"
        return f"{title}, {len(self.folds)} folds pooled" if self.folds else title

    @property
    def scorer(self) -> Scorer:
        return self.workspace.val if self.split == "val" else self.workspace.test

    def finished(self) -> Record | None:
        """The run's record, if it has one with the wanted signatures and scores."""
        if self.split == "val":
            return current(self.folder.record("val"), self.scorer)
        if isinstance(self.workspace.dataset, Fold):  # pooling needs its reports, and no score
            return self.folder.record() if self.folder.predictions.exists() else None
        return current(self.folder.scored_as(self.scorer.signature).record(), self.scorer)

    def needs_model(self) -> bool:
        """False once its reports are scored, in whatever way. A cross-validation's folds may then
        be deleted."""
        folder = self.folder
        if self.split == "val":
            has_reports = folder.validation_predictions.exists()
        else:
            has_reports = folder.result.exists() and folder.predictions.exists()
        return not (has_reports or self.finished())

    def steps(self) -> list["Job"]:
        """The job, after those of its folds unless they have been pooled."""
        return [*self.folds, self] if self.folds and self.needs_model() else [self]


def make_job(
    workspace: Workspace, experiment: Experiment, seed: int, split: str = "test", lean: bool = False
) -> Job:
    """A method that does not train is lean, and so is a constant report that is asked to be. But an
    experiment that was begun in the output folder in the other way carries on so."""
    if workspace.dataset.is_test_alone and experiment.trains and not lean:
        raise InputError(
            f"{experiment.entry.name} needs training data, and this {workspace.dataset.name} data "
            "has a test split alone; train it on other data, and test it here with `evaluate`"
        )
    job = Job(workspace, experiment, seed, experiment.version, split)
    if workspace.folds:
        return _with_labeler(job)
    light = replace(job, lean=True)
    if workspace.dataset.is_test_alone or (_has_runs(light) and _is_begun(light)):
        return light
    if experiment.trains and not lean:
        return _with_labeler(job)
    if _has_runs(job) and _is_begun(full := _with_labeler(job)):
        return full
    return light


def _is_begun(job: Job) -> bool:
    return any(job.workspace.out.glob(f"{job.stem}-{job.key}-seed*"))


def _has_runs(job: Job) -> bool:
    """Of its method, and as lean as it. This is cheap, where a key takes a pass over the images."""
    for path in job.workspace.out.glob(f"{job.stem}-*-seed*"):
        with suppress(InputError):  # it has only just begun, or pools folds
            if RunFolder(path).read_config().lean == job.lean:
                return True
    return False


def _with_labeler(job: Job) -> Job:
    """Training takes its labels from the default labeler. But an experiment that was begun in the
    output folder with CheXpert's rules carries on with them, so that its seeds agree."""
    earlier = replace(job, labeler=FIRST_LABELER)
    for own in (earlier, *earlier.folds):
        out, key = own.workspace.out, partial(_key_at, own)
        if version := migrate.begun_version(out, own.stem, job.version, key):
            return replace(earlier if job.experiment.reads_labels() else job, version=version)
    return job


def _key_at(job: Job, version: int) -> str:
    return replace(job, version=version).key
