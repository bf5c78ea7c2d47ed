"""A sweep's trials, ranked on validation."""

from collections.abc import Sequence

from leaderboards.rows import Board, against
from leaderboards.tables.marks import mark_notes, marked, verdict_notes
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
        tests = against(board.rows, best, [board.rank_by])
        if close := [label for (label, _), verdict in tests.items() if verdict.sign == 0]:
            notes.append(f"It is not significantly better than: {'; '.join(close)}.")
        notes += verdict_notes(tests, board.rows, board.heading)
    notes += mark_notes(board.rows)
    columns = ["Trial", "Seeds", *map(board.heading, metrics), f"{ranked} interval", "Distinct"]
    title = f"Sweep of {best.first.method}: {board.title}"
    return Table(title, columns, rows, [*notes, f"Signature: {board.signature}"])
