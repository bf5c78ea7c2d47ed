"""From predictions to a result record. `write_result` is the one place that writes records."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.datasets.dataset import Dataset
from bench.runs.folder import DataSource, RunFolder, remove
from bench.runs.predict import request_totals
from leaderboards.pretraining import corpus_of
from leaderboards.record import DatasetInfo, Record, pack
from leaderboards.render.formats import spreadsheet
from metrics.base.errors import InputError
from metrics.base.storage import digest, write_json, write_text
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler
from metrics.core.metric import Floats
from metrics.core.prose import as_prose
from metrics.core.scores import Score, Scores, Slice
from metrics.core.signature import fingerprint, parts
from metrics.groupings import BUILT_IN
from metrics.references import BY_FOLD, FIRST_LABELER
from metrics.registry import DEFAULT, MetricSpec, split_specs
from metrics.scorer import Columns, Scorer, per_study

_log = logging.getLogger(__name__)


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


def write_result(
    folder: RunFolder,
    scorer: Scorer,
    reports: list[str],
    make_record: Callable[..., Record],
    scores: Scores | None = None,
    split: str = "test",
) -> Record:
    """Score the folder's `reports`, unless their `scores` are given, and write its record. Scores
    that it has already, and that this scorer cannot give, are kept. Hold the folder's lock.

    make_record: takes the fields that scoring fills.
    split: "val" for a run's validation reports, whose record no leaderboard finds.
    """
    start, is_test = time.monotonic(), split == "test"
    probabilities = folder.read_probabilities(scorer.ids) if is_test else None
    scores = scores or scorer.score(reports)
    record = make_record(**scored_fields(scorer, reports, scores, probabilities))
    if record.timings:  # an outside file has none, so that its record is the same on any day
        seconds = round(time.monotonic() - start, 2)
        record = replace(record, timings=record.timings | {"score_seconds": seconds})
    earlier = folder.record(split)
    if earlier and earlier.signature == record.signature:
        record = record.with_scores_of(earlier)
    if is_test:
        record = replace(record, details=record.details | request_totals(folder.answers))
        columns: Columns = {}
        with suppress(InputError):  # edited, so it is replaced
            columns |= folder.read_per_study(scorer.ids) if earlier else {}
        write_per_study(folder.per_study, scorer, reports, columns)
    write_json(folder.result if is_test else folder.validation_result, record.as_json())
    return record


def score_predictions(
    folder: RunFolder, scorer: Scorer, make_record: Callable[..., Record]
) -> Record:
    """`write_result` for the test predictions that a folder holds."""
    if not folder.result.exists():
        remove(folder.unfinished)  # which a kill may have left beside the whole file
    record = write_result(folder, scorer, check_predictions(folder, scorer.ids), make_record)
    for name, column in record.columns.items():
        if column.headline and (reason := record.metrics[name].reason):
            _log.warning(f"{column.title} is missing: {reason}")
    return record


def rescore(
    folder: RunFolder, run: Record, dataset: Dataset, source: DataSource, scorer: Scorer
) -> Record:
    """A finished run's test predictions, scored in another way. `run` is its first record."""
    target = folder.scored_as(scorer.signature)
    if record := current(target.record(), scorer):
        return record
    if target is not folder:
        check_predictions(folder, scorer.ids)
        write_json(target.source, asdict(source))
        target.copy_predictions(folder)
    facts = DatasetInfo(**dataset.describe())
    return score_predictions(target, scorer, partial(replace, run, dataset=facts))


def check_predictions(folder: RunFolder, ids: list[str]) -> list[str]:
    """The folder's predictions, if they are still those that its record was made from."""
    record, reports = folder.record(), folder.read_predictions(ids)
    if record and record.predictions_digest not in (None, _digest(ids, reports)):
        raise InputError(
            f"{folder.predictions} has changed since it was scored; delete it to generate it again"
        )
    return reports


def current(record: Record | None, scorer: Scorer) -> Record | None:
    """The record, unless scoring again would add to it or change it."""
    if record is None or record.signature != scorer.signature:
        return None
    hopeless = scorer.unavailable()

    def is_lacking(name: str) -> bool:
        if name not in record.metrics:
            return True
        if name in hopeless:
            return False
        stored, wanted = record.columns[name], scorer.outputs[name]
        if (stored.signature, stored.source) != (wanted.signature, wanted.source):
            return True
        # An undefined score stays so, but a missing program or model may have arrived since.
        reason = record.metrics[name].reason or ""
        return record.value(name) is None and not reason.startswith("undefined")

    return None if any(map(is_lacking, scorer.outputs)) else record


def _digest(ids: list[str], reports: list[str]) -> str:
    return digest(sorted(zip(ids, reports, strict=True)))[:16]


def scored_fields(
    scorer: Scorer, reports: list[str], scores: Scores, probabilities: Floats | None = None
) -> dict[str, Any]:
    """Arguments for `Record`; `scores` are the scorer's of `reports`."""
    shuffled, gains = scorer.shuffled_and_gains(reports, scores)
    is_text = scorer.has_reports or not scores.per_label
    return {
        "corpus": corpus_of(scorer.ids),
        "split_fingerprint": fingerprint(scorer.ids),
        "predictions_digest": _digest(scorer.ids, reports),
        "prose_restored": as_prose(reports) != reports,
        "signature": scores.signature,
        "samples": scores.samples,
        "distinct_reports": scores.distinct_reports,
        "metrics": scores.metrics,
        "shuffled": shuffled,
        "gains": gains,
        "outputs": scores.outputs,
        "per_label": scores.per_label,
        "roc": scorer.roc(reports, probabilities) if scores.per_label else {},
        "findings": None if is_text else scorer.by_finding(reports, probabilities),
        "slices": _stored_slices(scorer, reports, scores),
        "replicates": {
            name: pack(values)
            for name, values in scores.replicates.items()
            if scores.outputs[name].headline
        },
    }


def _stored_slices(scorer: Scorer, reports: list[str], scores: Scores) -> list[Slice]:
    """The built-in slices alone: a user's column may name patients or dates."""
    divided = []
    for by in BUILT_IN:
        if scores.per_label or by not in ("normal", "finding"):  # nothing is labelled just for this
            with suppress(InputError):
                divided += scorer.groupings(by)
    if scorer.folds:
        divided += scorer.groupings(BY_FOLD)
    names = [name for name, column in scores.outputs.items() if column.headline]

    def short(found: dict[str, Score]) -> dict[str, Score]:
        return {
            name: replace(score, low=round(score.low, 6), high=round(score.high, 6))
            if score.low is not None and score.high is not None
            else score
            for name, score in found.items()
        }

    return [
        replace(
            each,
            metrics=short(each.metrics),
            gaps={k: short(v) for k, v in each.gaps.items() if each.by not in ("finding", BY_FOLD)},
        )
        for each in scorer.slices(reports, divided, names)
    ]


def write_per_study(
    path: Path, scorer: Scorer, reports: Sequence[str], earlier: Columns | None = None
) -> None:
    """It keeps the `earlier` columns that this scorer cannot give."""
    columns = per_study(scorer, reports)
    columns |= {name: cells for name, cells in (earlier or {}).items() if name not in columns}
    write_text(path, spreadsheet([list(columns), *zip(*columns.values(), strict=True)]))
