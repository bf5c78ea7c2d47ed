"""Each study's scores, by which the case browser orders the cases."""

import csv
import io
import math
from collections.abc import Sequence

from bench.runs.folder import RunFolder
from leaderboards.columns import MARK
from leaderboards.rows import Board, Row
from leaderboards.tables.ranking import ranked_metrics
from metrics.base.errors import InputError
from metrics.base.files import read_text
from metrics.core.signature import matches
from metrics.scorer import Scorer

QUICK_METRICS = ("bleu", "rouge", "cider")
"""Computed again, so that older runs have them too. They need no program, model or user's file."""
_FROM_LABELS = ("ce", "labels")
"""One study's F1 says less than its missed and invented findings, which the cases show."""


def study_scores(
    board: Board, row: Row, folder: RunFolder, scorer: Scorer, reports: Sequence[str]
) -> dict[str, list[float | None]]:
    """Those of the ranking's scores that can be had for each study of a row's first seed.
    `scorer` has the board's protocol and the `QUICK_METRICS`."""
    # From the whole split's statistics, since CIDEr weighs words by all of the references.
    quick = {
        name: values.tolist()
        for statistic in scorer.statistics(reports).values()
        for name, values in statistic.finish(statistic.rows).items()
    }
    found = {}
    for name in ranked_metrics(board):
        column = board.columns.get(name)
        if column is None or column.metric in _FROM_LABELS:
            continue
        if name in quick and matches(column.signature, scorer.outputs[name].signature):
            values = quick[name]
        elif name in row.first.metrics:
            values = _stored(folder, name.partition(MARK)[0], scorer.ids)
        else:
            continue
        if values:
            found[name] = [value if math.isfinite(value) else None for value in values]
    return found


def _stored(folder: RunFolder, name: str, ids: Sequence[str]) -> list[float]:
    """A column of the file that scoring wrote; empty if there is no such file or column."""
    if not folder.per_study.exists():
        return []
    try:
        reader = csv.DictReader(io.StringIO(read_text(folder.per_study), newline=""))
        if name not in (reader.fieldnames or ()):
            return []
        # An apostrophe guards an id that a spreadsheet would take for a formula.
        cells = {line["id"].removeprefix("'"): line[name] for line in reader}
        return [float(cells[study.removeprefix("'")] or "nan") for study in ids]
    except (AttributeError, KeyError, ValueError, csv.Error) as error:
        raise InputError(
            f"{folder.per_study} is not as scoring wrote it; delete it, or score the row again"
        ) from error
