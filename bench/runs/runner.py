"""One run: train, predict and score, each stage picked up where it was left."""

from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from bench.datasets.dataset import Dataset
from bench.progress import warn
from bench.runs import machine
from bench.runs.data import TrainingData
from bench.runs.experiment import Experiment
from bench.runs.folder import RunFolder, folder_name
from bench.runs.predict import predict_own_splits
from bench.runs.rescore import rescore
from bench.runs.score import ScoringOptions, current_record, score
from bench.runs.stored import source_of
from bench.runs.train import train
from bench.runs.validate import current_validation, score_validation
from leaderboards.record import DatasetInfo, Record, Validation
from methods.interface import Runtime
from metrics.base.errors import InputError
from metrics.scorer import Scorer


class Runner(TrainingData):
    """Runs on one dataset, with their folders in `out`, all scored in one way."""

    def __init__(
        self,
        dataset: Dataset,
        path: Path | None,
        out: Path,
        runtime: Runtime,
        scoring: ScoringOptions | None = None,
        charts: bool = False,
    ) -> None:
        super().__init__(dataset, path, runtime)
        self.out, self.charts = out, charts
        self._scoring = scoring or ScoringOptions()
        self.test = self._scoring.scorer(dataset)

    @cached_property
    def val(self) -> Scorer:
        """Scores validation as the user asked. Training sees `validation`, which never changes."""
        return self._scoring.scorer(self.dataset, "val")

    def title(self, experiment: Experiment, seed: int) -> str:
        return f"{experiment.label}, seed {seed}"

    def folder(self, experiment: Experiment, seed: int) -> RunFolder:
        parts = (experiment.entry.name, self.dataset.name, self.key(experiment), f"seed{seed}")
        folder = RunFolder(self.out / folder_name(*parts))
        if folder.is_outdated(asdict(experiment.config)):
            return RunFolder(self.out / folder_name(*parts, "corrected"))
        return folder

    def finished(
        self, experiment: Experiment, seed: int, validating: bool = False
    ) -> Record | None:
        """The run's record, if it has one with the wanted signatures and scores."""
        folder = self.folder(experiment, seed)
        if validating:
            return current_validation(folder, self.val)
        return current_record(folder.scored_as(self.test.signature), self.test)

    def needs_only_scoring(
        self, experiment: Experiment, seed: int, validating: bool = False
    ) -> bool:
        folder = self.folder(experiment, seed)
        if validating:
            return folder.validation_predictions.exists()
        return folder.result.exists() and folder.predictions.exists()

    def run(self, experiment: Experiment, seed: int) -> Record:
        folder = self.folder(experiment, seed)
        with folder.locked():
            if record := self.finished(experiment, seed):  # by another process, meanwhile
                return record
            folder.error.unlink(missing_ok=True)
            if record := folder.record():
                if not folder.predictions.exists():
                    predict_own_splits(experiment, self, folder)
                source = source_of(self.dataset, self.path)
                return rescore(folder, record, self.dataset, source, self.test)
            if not _has_model(folder):
                train(experiment, self, seed, folder, self.charts)
            if folder.state().validation is None or not folder.predictions.exists():
                predict_own_splits(experiment, self, folder)
            self.runtime.say("scoring")
            return score(folder, self.test, self._record(experiment, seed, folder))

    def validate(self, experiment: Experiment, seed: int) -> Record:
        """Train, and score the validation split. Nothing is generated for the test split."""
        folder = self.folder(experiment, seed)
        with folder.locked():
            if record := self.finished(experiment, seed, validating=True):
                return record
            folder.error.unlink(missing_ok=True)
            if not folder.validation_predictions.exists():
                if not (folder.result.exists() or _has_model(folder)):
                    train(experiment, self, seed, folder, self.charts)
                predict_own_splits(experiment, self, folder, test=False)
            dataset = DatasetInfo(**self.dataset.describe("val"))
            make_record = partial(self._record(experiment, seed, folder), dataset=dataset)
            return score_validation(folder, self.val, make_record)

    def _record(self, experiment: Experiment, seed: int, folder: RunFolder) -> partial[Record]:
        state = folder.state()
        timings = {key: value for key, value in vars(state).items() if key.endswith("_seconds")}
        return partial(
            Record,
            method=experiment.entry.name,
            method_version=experiment.version,
            seed=seed,
            experiment=self.key(experiment),
            preset=experiment.preset,
            overrides=experiment.overrides,
            config=asdict(experiment.config),
            inputs=sorted(experiment.inputs),
            dataset=DatasetInfo(**self.dataset.describe()),
            validation=state.validation or Validation(),
            details=(state.details or {}) | {"training_labeler": self.labeler_name},
            timings={key: round(value, 2) for key, value in timings.items()},
            hardware=state.hardware,
            versions=machine.versions() | state.weights,
            history=folder.history(),
        )


class Run(NamedTuple):
    runner: Runner
    experiment: Experiment
    seed: int

    @property
    def folder(self) -> RunFolder:
        return self.runner.folder(self.experiment, self.seed)


def _has_model(folder: RunFolder) -> bool:
    """For a run without a record. Damage is named, and the run trains again."""
    try:
        folder.check_model()
    except InputError as error:
        warn(f"{error}; training again")
        folder.state_file.unlink()
    return folder.state().trained
