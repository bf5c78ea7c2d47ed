"""Cross-validation: a run on each fold, and one record of their pooled predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from bench.runs.experiment import Experiment
from bench.runs.folder import RunFolder, folder_name
from bench.runs.folds import ALL, Fold, Pooled
from bench.runs.rescore import rescore
from bench.runs.runner import Run, Runner
from bench.runs.score import ScoringOptions, check_predictions, current_record, score
from bench.runs.stored import source_of
from leaderboards.record import DatasetInfo, FoldRun, Record, Validation, read_record
from methods.interface import Prediction, Runtime
from metrics.base.storage import digest, write_json
from metrics.clinical.labels import LABELS
from metrics.references import FIRST_LABELER

FOLDS = "folds"
"""The folder, beside the pooled records' folders, that holds the run folder of each fold."""
_FOLD_SCORING = ScoringOptions(("bleu", "rouge", "cider"), FIRST_LABELER)
"""A fold's own record is never ranked, so the user's metrics are computed once, on the pool."""


class FoldRunner(Runner):
    """Runs on one fold. Their folders are like any run's, and lie in `out`/folds."""

    dataset: Fold

    def __init__(
        self, fold: Fold, path: Path | None, out: Path, runtime: Runtime, charts: bool = False
    ) -> None:
        super().__init__(fold, path, out / FOLDS, runtime, _FOLD_SCORING, charts)

    def title(self, experiment: Experiment, seed: int) -> str:
        return (
            f"{super().title(experiment, seed)}, fold {self.dataset.number} of {self.dataset.count}"
        )

    def folder(self, experiment: Experiment, seed: int) -> RunFolder:
        name = super().folder(experiment, seed).path.name
        return RunFolder(self.out / f"{name}-fold{self.dataset.number}of{self.dataset.count}")

    def finished(
        self, experiment: Experiment, seed: int, validating: bool = False
    ) -> Record | None:
        if not self.folder(experiment, seed).predictions.exists():  # which pooling needs
            return None
        return super().finished(experiment, seed, validating)


class CrossValidation:
    """The runners of a dataset's folds, and the pooled records, whose folders are in `out`."""

    def __init__(
        self,
        dataset: Pooled,
        path: Path | None,
        out: Path,
        runtime: Runtime,
        scoring: ScoringOptions,
        charts: bool = False,
    ) -> None:
        self.dataset, self.out, self.runtime = dataset, out, runtime
        self._source = source_of(dataset, path)
        self.test = scoring.scorer(dataset)
        self.runners = [FoldRunner(fold, path, out, runtime, charts) for fold in dataset.folds]

    def digest_for(self, inputs: frozenset[str]) -> str:
        return digest([runner.digest_for(inputs) for runner in self.runners])

    def key(self, experiment: Experiment) -> str:
        return digest([runner.key(experiment) for runner in self.runners])[:10]

    def title(self, experiment: Experiment, seed: int) -> str:
        return f"{experiment.label}, seed {seed}, {len(self.runners)} folds pooled"

    def folder(self, experiment: Experiment, seed: int) -> RunFolder:
        parts = (experiment.entry.name, self.dataset.name, self.key(experiment), f"seed{seed}")
        return RunFolder(self.out / folder_name(*parts, f"{len(self.runners)}folds"))

    def finished(self, experiment: Experiment, seed: int) -> Record | None:
        """The pooled record, if there is one with the wanted signatures and scores."""
        folder = self.folder(experiment, seed)
        return current_record(folder.scored_as(self.test.signature), self.test)

    def needs_folds(self, experiment: Experiment, seed: int) -> bool:
        """Once the predictions are pooled and scored, the folds' folders may be deleted."""
        folder = self.folder(experiment, seed)
        is_pooled = folder.result.exists() and folder.predictions.exists()
        return not (is_pooled or self.finished(experiment, seed))

    def runs(self, experiment: Experiment, seed: int) -> list[Run]:
        return [Run(runner, experiment, seed) for runner in self.runners]

    def run(self, experiment: Experiment, seed: int) -> Record:
        """Pool and score. If it `needs_folds`, they must all have finished."""
        folder = self.folder(experiment, seed)
        with folder.locked():
            if record := self.finished(experiment, seed):  # by another process, meanwhile
                return record
            folder.error.unlink(missing_ok=True)
            folds = [run.folder for run in self.runs(experiment, seed)]
            if self.needs_folds(experiment, seed):
                write_json(folder.source, asdict(self._source))
                folder.write_predictions(self.test.ids, self._predictions(folds))
            if record := folder.record():
                return rescore(folder, record, self.dataset, self._source, self.test)
            return score(folder, self.test, self._record(experiment, folds))

    def _predictions(self, folders: Sequence[RunFolder]) -> list[Prediction]:
        found = {}
        for fold, folder in zip(self.dataset.folds, folders, strict=True):
            ids = fold.split("test").ids
            check_predictions(folder, ids)
            table = folder.read_probabilities(ids)
            for row, report in enumerate(folder.read_predictions(ids)):
                own = None if table is None else dict(zip(LABELS, table[row], strict=True))
                found[ids[row]] = Prediction(report, own)
        return [found[study] for study in self.test.ids]

    def _record(self, experiment: Experiment, folders: Sequence[RunFolder]) -> partial[Record]:
        """What is not given here, such as the hardware and the history, is the first fold's."""
        records = [read_record(folder.result) for folder in folders]
        seconds: Counter[str] = Counter()
        for record in records:
            seconds.update(record.timings)
        return partial(
            replace,
            records[0],
            experiment=self.key(experiment),
            dataset=DatasetInfo(**self.dataset.describe(ALL)),
            fold_runs=[
                FoldRun(f"{FOLDS}/{folder.path.name}", record.distinct_reports)
                for folder, record in zip(folders, records, strict=True)
            ],
            validation=Validation(),
            details=_shared_details(records),
            timings={key: round(value, 2) for key, value in seconds.items()},
        )


def _shared_details(records: Sequence[Record]) -> dict[str, Any]:
    """Those that hold for every fold. The models' sizes differ with their vocabularies."""
    details = {
        key: value
        for key, value in records[0].details.items()
        if all(record.details.get(key) == value for record in records)
    }
    sizes = [size for record in records if (size := record.details.get("parameters"))]
    return details | {"parameters": round(fmean(sizes))} if sizes else details
