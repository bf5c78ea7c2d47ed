"""Boards as data, at full precision."""

from collections.abc import Sequence
from typing import Any

from leaderboards.render.formats import spreadsheet
from leaderboards.rows import Board, Row
from leaderboards.tables.slices import pooled_slices

_OF_VERDICT = ("p_holm", "detectable", "no_verdict")


def as_json(boards: Sequence[Board]) -> list[dict[str, Any]]:
    return [
        _board(board, ranked_by=board.rank_by, rows=[_row(board, row) for row in board.rows])
        for board in boards
    ]


def slices_as_json(boards: Sequence[Board]) -> list[dict[str, Any]]:
    def sliced(row: Row) -> dict[str, Any]:
        return {"name": row.label, **_advantages(row), "slices": pooled_slices(row)}

    return [_board(board, rows=list(map(sliced, board.rows))) for board in boards]


def as_csv(boards: Sequence[Board]) -> str:
    """One line per row; ranks start again with each signature."""
    lines = []
    for board in boards:
        for rank, row in enumerate(board.rows, 1):
            line: dict[str, Any] = {"dataset": board.title, "signature": board.signature}
            line |= {"rank": rank} | _row(board, row)
            line["seeds"] = len(line["seeds"])
            line |= {key: "; ".join(line[key] or ()) for key in ("inputs", "pretrained_on")}
            for metric, parts in line.pop("metrics").items():
                line |= {metric if k == "mean" else f"{metric}_{k}": v for k, v in parts.items()}
            lines.append(line)
    columns = list(dict.fromkeys(key for line in lines for key in line))
    return spreadsheet([columns, *([line.get(column) for column in columns] for line in lines)])


def _board(board: Board, **content: Any) -> dict[str, Any]:
    return {"dataset": board.dataset.as_json(), "signature": board.signature, **content}


def _row(board: Board, row: Row) -> dict[str, Any]:
    metrics: dict[str, dict[str, Any]] = {}
    for name in (name for name in board.columns if name in row.first.metrics):
        metrics[name] = {"mean": row.mean(name), "sd": row.deviation(name), "gain": row.gain(name)}
        if name in board.headline:
            low, high = row.interval(name)
            beats = board.beats_constant(row, name)
            metrics[name] |= {"low": low, "high": high, "beats_constant": beats}
            verdict = board.over_constant.get((row.label, name))
            metrics[name] |= {key: getattr(verdict, key, None) for key in _OF_VERDICT}
    return {
        "name": row.label,
        "method": row.first.method,
        "preset": row.first.preset,
        "seeds": [record.seed for record in row.records],
        "distinct_reports": row.distinct_reports,
        "collapsed": row.collapsed,
        **_advantages(row),
        "train_seconds": row.train_seconds,
        "parameters": row.parameters,
        "metrics": metrics,
    }


def _advantages(row: Row) -> dict[str, Any]:
    return {
        "inputs": row.inputs,
        "saw_text": bool(row.texts_seen),
        "pretrained_on": row.pretrained_on,
        "pretrained_on_these": bool(row.pretrained_on_these),
    }
