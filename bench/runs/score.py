"""The third stage: from predictions to a result record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.datasets.dataset import Dataset
from bench.progress import warn
from bench.runs.folder import RunFolder
from bench.runs.per_study import write_per_study
from leaderboards.record import Record
from leaderboards.scored import lacking, predictions_digest, scored_fields, with_scores_of
from metrics.base.errors import InputError
from metrics.base.storage import write_json
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler
from metrics.core.signature import parts
from metrics.references import FIRST_LABELER
from metrics.registry import DEFAULT, MetricSpec, split_specs
from metrics.scorer import Scorer


@dataclass(frozen=True)
class ScoringOptions:
    """How predictions are scored. None of this is part of a run's identity."""

    metrics: str | Sequence[MetricSpec] = DEFAULT
    labeler: str | Labeler | None = None
    protocol: str | None = None
    uncertain: int = 0
    reference_labels: str | Path | None = None

    def for_run(self, folder: RunFolder) -> "ScoringOptions":
        """Unless a labeler was chosen, a stored run keeps the built-in one that scored it."""
        record = folder.record() if self.labeler is None else None
        if record and parts(record.signature).get("labeler") == load_labeler(FIRST_LABELER).name:
            return replace(self, labeler=FIRST_LABELER)
        return self

    def arguments(self) -> dict[str, Any]:
        """For `Scorer`."""
        if not (split_specs(self.metrics) if isinstance(self.metrics, str) else self.metrics):
            raise InputError("--metrics names no metric")
        return {key: value for key, value in vars(self).items() if value is not None}

    def scorer(self, dataset: Dataset, split: str = "test") -> Scorer:
        scorer = dataset.scorer(split, **self.arguments())
        for entry in scorer.metrics:
            entry.metric.check_several_systems()
        return scorer


def current_record(folder: RunFolder, scorer: Scorer) -> Record | None:
    """The folder's record, unless scoring again would add to it."""
    record = folder.record()
    return None if record is None or lacking(record, scorer) else record


def check_predictions(folder: RunFolder, ids: list[str]) -> None:
    """Raise if the folder's predictions are no longer those that its record was made from."""
    record = folder.record()
    if record and record.predictions_digest not in (
        None,
        predictions_digest(ids, folder.read_predictions(ids)),
    ):
        raise InputError(
            f"{folder.predictions} has changed since it was scored; delete it to generate it again"
        )


def score(folder: RunFolder, scorer: Scorer, make_record: Callable[..., Record]) -> Record:
    """Score the folder's predictions, and write its record. Scores that it has already, and that
    this scorer cannot give, are kept. `make_record` takes the fields that scoring fills."""
    check_predictions(folder, scorer.ids)
    start, reports = time.monotonic(), folder.read_predictions(scorer.ids)
    probabilities = folder.read_probabilities(scorer.ids)
    record = make_record(**scored_fields(scorer, reports, scorer.score(reports), probabilities))
    seconds = round(time.monotonic() - start, 2)
    record = replace(record, timings=record.timings | {"score_seconds": seconds})
    if earlier := folder.record():
        record = with_scores_of(record, earlier)
    write_per_study(folder.per_study, scorer, reports, add=earlier is not None)
    write_json(folder.result, record.as_json())
    for name, column in record.columns.items():
        if column.headline and (reason := record.metrics[name].reason):
            warn(f"{column.title} is missing: {reason}")
    return record
