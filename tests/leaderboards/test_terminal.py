"""Tables in a terminal, which wraps any line that is wider than its window."""

import sys

import pytest

from leaderboards.render import formats
from leaderboards.tables.table import Cell, Table, number_cell

TABLE = Table(
    "Scores",
    ["System", "Metric", *(f"score{column}" for column in range(20))],
    [
        [Cell(system), Cell("cider"), *(number_cell(row + column / 100) for column in range(20))]
        for row, system in enumerate(["first", "second"])
    ],
    ["A note that is longer than the window. " * 4],
)


def printed(monkeypatch, width, *, is_terminal=True):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    return formats.plain(TABLE).splitlines()


def scores_under_their_headings(lines):
    found = []
    for system, metric, *rest in (line.split() for line in lines if len(line.split()) > 2):
        if system == "System":
            headings = rest
        elif metric == "cider":
            found += [(system, *pair) for pair in zip(headings, rest, strict=True)]
    return sorted(found)


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_wide_table_fits_and_keeps_each_score_with_its_row_and_heading(monkeypatch, width):
    lines = printed(monkeypatch, width)
    assert width - 10 < max(map(len, lines)) <= width
    assert scores_under_their_headings(lines) == sorted(
        (system, f"score{column}", f"{row}.{column:02}0")
        for row, system in enumerate(["first", "second"])
        for column in range(20)
    )


def test_a_window_too_narrow_for_any_column_loses_no_score(monkeypatch):
    assert len(scores_under_their_headings(printed(monkeypatch, 5))) == 40


def test_a_pipe_gets_one_line_for_each_row(monkeypatch):
    lines = printed(monkeypatch, 40, is_terminal=False)
    assert sum(line.startswith("first") for line in lines) == 1
    assert lines == printed(monkeypatch, 500)


def test_a_signature_is_not_broken_at_a_hyphen():
    signature = f"split:{'0' * 90}|protocol:r2gen-full|labeler:builtin-2"
    table = Table(TABLE.title, TABLE.columns, TABLE.rows, [f"Signature: {signature}"])
    assert signature in formats.plain(table).splitlines()
