"""A sweep's trials, ranked on validation."""

from collections.abc import Sequence

from leaderboards.rows import Board
from leaderboards.tables.marks import mark_notes, marked
from leaderboards.tables.table import Cell, Table, interval_text, number_cell, score_cell


def sweep_table(board: Board, unfinished: Sequence[str] = ()) -> Table:
    """`board` has one method's trials, best first. While some are `unfinished`, none wins."""
    metrics, best = list(dict.fromkeys([board.rank_by, *board.headline])), board.rows[0]
    ranked = board.heading(board.rank_by)
    rows = [
        [
            Cell(marked(row)),
            number_cell(len(row.records), "d"),
            *(score_cell(row, metric) for metric in metrics),
            Cell(interval_text(*row.interval(board.rank_by))),
            number_cell(row.distinct_reports, ".0f"),
        ]
        for row in board.rows
    ]
    notes = [f"Ranked by mean {ranked} on {best.first.samples:,} validation reports."]
    if unfinished:
        notes.append(f"No winner is tested until these have finished: {'; '.join(unfinished)}.")
    else:
        notes.append(f"The winner is {best.label}. The sweep tests no other trial.")
        if best.resampled(board.rank_by) is not None:
            close = [row.label for row in board.rows[1:] if row.against(best, board.rank_by) == 0]
            if close:
                notes.append(f"A paired 95% interval does not tell it from: {'; '.join(close)}.")
    notes += mark_notes(board.rows)
    columns = ["Trial", "Seeds", *map(board.heading, metrics), f"{ranked} interval", "Distinct"]
    title = f"Sweep of {best.first.method}: {board.title}"
    return Table(title, columns, rows, [*notes, f"Signature: {board.signature}"])
