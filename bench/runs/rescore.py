"""A finished run's test predictions, scored again in another way."""

from dataclasses import asdict, replace
from functools import partial

from bench.datasets.dataset import Dataset
from bench.runs.folder import RunFolder
from bench.runs.score import check_predictions, current_record, score
from bench.runs.stored import DataSource
from leaderboards.record import DatasetInfo, Record
from metrics.base.storage import write_json
from metrics.scorer import Scorer


def rescore(
    folder: RunFolder, run: Record, dataset: Dataset, source: DataSource, scorer: Scorer
) -> Record:
    """`run` is the folder's first record. Hold the folder's lock."""
    target = folder.scored_as(scorer.signature)
    if record := current_record(target, scorer):
        return record
    if target is not folder:
        check_predictions(folder, scorer.ids)
        write_json(target.source, asdict(source))
        target.copy_predictions(folder)
    return score(target, scorer, partial(replace, run, dataset=DatasetInfo(**dataset.describe())))
