"""How rows are drawn in the figures for papers. A row keeps one look, and no two rows share one."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leaderboards.render.formats import printable
from leaderboards.rows import Board, Row
from leaderboards.tables.marks import chart_key, chart_name

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", ":")
_MARKERS = "os^DvPX*<>ph"

Look = dict[str, Any]


def styled(board: Board) -> list[tuple[Row, Look]]:
    """Each row with its look. Whenever the colours run out, the line and the marker change."""
    return [(row, _look(place)) for place, row in enumerate(board.rows)]


def _look(place: int) -> Look:
    turn, colour = divmod(place, len(COLOURS))
    dash_and_dots = (0, (6, 1.5, *(1, 1.5) * (turn - len(_LINES) + 1)))
    return {
        "color": COLOURS[colour],
        "linestyle": _LINES[turn] if turn < len(_LINES) else dash_and_dots,
        "marker": _MARKERS[turn] if turn < len(_MARKERS) else (turn - 6, 1, 0),
    }


def name(row: Row) -> str:
    """A long one loses its middle, since variants differ at the end."""
    text = printable(chart_name(row))
    return text if len(text) <= 48 else f"{text[:23]}…{text[-24:]}"


def legend(figure: Figure, rows: Sequence[tuple[Row, Look]]) -> None:
    lines = [Line2D([], [], **look) for _, look in rows]
    box = figure.legend(
        lines, ["name"] * len(rows), loc="outside lower center", ncols=3, handlelength=4
    )
    for text, (row, _) in zip(box.get_texts(), rows, strict=True):
        text.set_text(name(row))  # afterwards, since a label that starts with "_" is dropped
    box.set_title(chart_key([row for row, _ in rows]))
    box.set_frame_on(False)
