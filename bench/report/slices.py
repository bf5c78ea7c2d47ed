"""Slices of a leaderboard's rows: from their records, or else from their predictions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bench.runs.folder import RunFolder
from bench.runs.reopen import built_in_labeler, reopen
from bench.runs.results import check_predictions
from leaderboards.record import Record
from leaderboards.rows import Board, Row
from metrics.base.errors import InputError
from metrics.core.scores import Score, Slice
from metrics.core.signature import parts
from metrics.registry import DEFAULT
from metrics.scorer import Scorer

_log = logging.getLogger(__name__)


def sliced_board(
    board: Board, by: Sequence[str], records: Mapping[Path, Record], data: Path | None
) -> Board:
    """The board, with the slices of `by` and no others in each record. A row that has neither them
    nor its predictions is left out, with a warning."""
    source, rows, left_out = _Source(board, records, data), [], []
    for row in board.rows:
        if all(source.can_slice(record, by) for record in row.records):
            sliced = (replace(each, slices=source.slices(each, by)) for each in row.records)
            rows.append(Row(row.label, tuple(sliced)))
        else:
            left_out.append(row.label)
    need = "their run folders, with predictions.jsonl, and the dataset (--data PATH)"
    if not rows:
        raise InputError(
            f"the records of {board.title} do not hold slices by {', '.join(by)}; "
            f"computing them needs {need}"
        )
    if left_out:
        _log.warning(f"the slices leave out {', '.join(left_out)}: computing them needs {need}")
    metric = board.rank_by
    if lacking := [
        row.label
        for row in rows
        if row.mean(metric) is not None
        and any(metric not in each.metrics for record in row.records for each in record.slices)
    ]:
        _log.warning(
            f"the slices of {', '.join(lacking)} have no {metric}; `score RUN --by` gives it"
        )
    return replace(board, rows=rows)


def with_slices(board: Board, sliced: Board) -> Board:
    """The whole board, with the slices of `sliced` before those that its records hold."""

    def joined(record: Record, new: Record) -> Record:
        ways = {each.by for each in new.slices}
        return replace(record, slices=new.slices + [s for s in record.slices if s.by not in ways])

    new = {row.label: row.records for row in sliced.rows}
    rows = [
        Row(row.label, tuple(map(joined, row.records, new.get(row.label, row.records))))
        for row in board.rows
    ]
    return replace(board, rows=rows)


def _shown(one: Slice, record: Record) -> Slice:
    """Without the scores that the board has moved aside, as another version of their metric."""

    def kept(scores: dict[str, Score]) -> dict[str, Score]:
        return {name: score for name, score in scores.items() if name in record.metrics}

    gaps = {other: kept(gap) for other, gap in one.gaps.items()}
    return replace(one, metrics=kept(one.metrics), gaps=gaps)


class _Source:
    def __init__(self, board: Board, records: Mapping[Path, Record], data: Path | None) -> None:
        self._board, self._data = board, data
        self._folders = {
            (record.row_key, record.seed): RunFolder(path.parent)
            for path, record in records.items()
            if record.signature == board.signature
        }

    def can_slice(self, record: Record, by: Sequence[str]) -> bool:
        folder = self._folders[record.row_key, record.seed]
        return set(by) <= {each.by for each in record.slices} or folder.predictions.exists()

    def slices(self, record: Record, by: Sequence[str]) -> list[Slice]:
        folder, rank_by = self._folders[record.row_key, record.seed], self._board.rank_by
        found = [_shown(each, record) for each in record.slices if each.by in by]
        # A record keeps the headline scores alone, and the board may be ranked by another.
        is_short = rank_by in record.metrics and not record.columns[rank_by].headline
        if is_short and record.columns[rank_by].metric in DEFAULT and folder.predictions.exists():
            found = []
        if missing := [spec for spec in by if all(each.by != spec for each in found)]:
            scorer = self._scorer
            check_predictions(folder, scorer.ids)
            names = [
                name
                for name, column in record.columns.items()
                if (column.headline or name == rank_by)
                and name in scorer.outputs
                and column.signature == scorer.outputs[name].signature
            ]
            divided = scorer.groupings(missing)
            found += scorer.slices(folder.read_predictions(scorer.ids), divided, names)
        return sorted(found, key=lambda each: by.index(each.by))

    @cached_property
    def _scorer(self) -> Scorer:
        """One with the board's signature, and those of the usual metrics that it shows."""
        board, signed = self._board, parts(self._board.signature)
        labeler = built_in_labeler(board.signature)
        if not board.dataset.split or labeler is None or "truth" in signed:
            raise InputError(
                f"these slices of {board.title} need the references, labeler or labels that it "
                "was scored with, which a record does not locate; "
                "use `score RUN --by` with the options that scored it"
            )
        firsts = [row.first for row in board.rows]
        dataset = reopen(firsts, list(self._folders.values()), self._data)
        shown = {column.metric for column in board.columns.values()}
        return dataset.scorer(
            board.dataset.split,
            metrics=[name for name in DEFAULT if name in shown],
            protocol=signed["protocol"],
            labeler=labeler,
            uncertain=int(signed["uncertain"]),
            attributes=dataset.split(board.dataset.split).attributes,
        )
