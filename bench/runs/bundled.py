"""The records that come with the package, put on a user's boards as far as they are comparable."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import leaderboards
from bench.runs.search import find_records
from leaderboards.record import Record
from leaderboards.rows import BUNDLED, Board, make_boards
from metrics.base.errors import InputError
from metrics.core.scores import Score
from metrics.core.signature import parts

T = TypeVar("T")

_RESULTS = Path(leaderboards.__file__).with_name("results")
FOLDERS = (_RESULTS / "leaderboard", _RESULTS / "folds")
_OF_LABELS = ("labeler", "uncertain", "truth", "text")
"""The parts of a signature that only labels depend on. A metric of raw text signs it itself."""
_FROM_LABELS = ("ce", "labels")
_NOT_COMPARABLE = "the bundled rows lack it, or had it from another labeler or version"


def with_bundled(records: Mapping[Path, Record]) -> dict[Path, Record]:
    """`records`, and on each of their boards the bundled ones of the same references and protocol.
    Those are rows of their own, whose seeds never pool with a user's."""
    bundled, added = find_records(FOLDERS), {}
    for number, board in enumerate(make_boards(records.values())):
        for file, record in bundled.items():
            # A verdict needs every constant row's score, and the board's own have them all.
            is_spare = record.method == "constant" and board.constants
            if _texts(record.signature) == _texts(board.signature) and not is_spare:
                added[file.with_stem(f"{file.stem}-{number}")] = _on_board(record, board)
    if not added:
        raise InputError(
            "the bundled records are of IU-Xray's standard test split and of its cross-validation, "
            "under the protocol r2gen; none of these records was scored so"
        )
    return {**records, **added}


def _texts(signature: str) -> dict[str, str]:
    return {key: value for key, value in parts(signature).items() if key not in _OF_LABELS}


def _on_board(record: Record, board: Board) -> Record:
    """With the board's columns, and a value in those alone that were made in the same way."""
    has_its_labels = record.signature == board.signature
    same = {
        name
        for name, column in record.columns.items()
        if name in board.columns
        and column.signature == board.columns[name].signature
        and (has_its_labels or column.metric not in _FROM_LABELS)
    }
    has_its_findings = any(record.columns[name].metric == "ce" for name in same)

    def kept(values: Mapping[str, T]) -> dict[str, T]:
        return {name: value for name, value in values.items() if name in same}

    slices = [
        replace(each, metrics=kept(each.metrics), gaps={k: kept(v) for k, v in each.gaps.items()})
        for each in record.slices
        if has_its_labels or each.by not in ("normal", "finding")
    ]
    absent = dict.fromkeys(board.columns, Score(None, reason=_NOT_COMPARABLE))
    return replace(
        record,
        origin=BUNDLED,
        signature=board.signature,
        dataset=board.dataset,
        outputs=board.columns,
        metrics=absent | kept(record.metrics),
        shuffled=kept(record.shuffled),
        replicates=kept(record.replicates),
        slices=slices,
        per_label=record.per_label if has_its_findings else {},
        roc=record.roc if has_its_findings else {},
    )
