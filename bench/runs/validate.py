"""A run's scores on validation. They are a record like the test split's, under another file name,
so that no leaderboard finds them."""

from collections.abc import Callable

from bench.runs.folder import RunFolder
from leaderboards.record import Record, read_record
from leaderboards.scored import lacking, scored_fields
from metrics.base.storage import write_json
from metrics.core.signature import matches
from metrics.scorer import Scorer


def current_validation(folder: RunFolder, scorer: Scorer) -> Record | None:
    """The folder's validation record, if it has the scorer's signature and scores."""
    if not folder.validation_result.exists():
        return None
    record = read_record(folder.validation_result)
    is_current = matches(record.signature, scorer.signature) and not lacking(record, scorer)
    return record if is_current else None


def score_validation(
    folder: RunFolder, scorer: Scorer, make_record: Callable[..., Record]
) -> Record:
    reports = folder.read_predictions(scorer.ids, folder.validation_predictions)
    record = make_record(**scored_fields(scorer, reports, scorer.score(reports)))
    write_json(folder.validation_result, record.as_json())
    return record
