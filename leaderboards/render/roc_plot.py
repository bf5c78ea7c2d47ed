"""ROC curves for papers, on as many sheets as it takes to draw every row with its areas."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaderboards.render.findings import finding
from leaderboards.render.looks import COLOURS, Look, legend, styled
from leaderboards.rows import Board, Row
from metrics.clinical.labels import LABELS

_KEY = (
    "A marker is a row's reports, and\nthe first number is their AUC.\n\n"
    "A row that gives probabilities has\ntheir curve (first seed), and their\nAUC in brackets.\n\n"
    "AUCs are means over seeds."
)


def roc_sheets(board: Board) -> Iterator[Figure]:
    """In the order of the ranking, with no colour twice on a sheet."""
    if not any(row.first.per_label for row in board.rows):
        return
    rows = styled(board)
    for start in range(0, len(rows), len(COLOURS)):
        sheet = rows[start : start + len(COLOURS)]
        figure = Figure((11, 7.7), layout="constrained")
        *panels, key = figure.subplots(3, 5).ravel()
        for panel, label in zip(panels, LABELS, strict=True):
            _panel(panel, label, sheet)
        for panel in panels[9:]:
            panel.set_xlabel("False positive rate")
        figure.supylabel("True positive rate", size=9)
        key.set_axis_off()
        key.set_title(f"Rows {start + 1} to {start + len(sheet)} of {len(rows)}", size=9)
        key.text(0, 0.95, _KEY, size=8, va="top", in_layout=False)
        legend(figure, sheet)
        for text, (row, _) in zip(figure.legends[0].get_texts(), sheet, strict=True):
            if not all(record.per_label for record in row.records):
                text.set_text(f"{text.get_text()}: no clinical scores")
        yield figure


def _panel(panel: Axes, label: str, rows: Sequence[tuple[Row, Look]]) -> None:
    panel.set_title(label, size=9)
    panel.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    scored = [(found, look) for row, look in rows if (found := finding(row, label))]
    drawn = [(found, found.point, look) for found, look in scored if found.point]
    if not drawn:
        reason = "one class only" if scored else "not scored"
        panel.text(0.5, 0.5, reason, ha="center", color="0.5")
        return
    panel.plot([0, 1], [0, 1], color="0.85", linewidth=0.8)
    for place, (found, (x, y), look) in enumerate(drawn):
        areas = f"{found.report_auc:.2f}"
        line = ([0, x, 1], [0, y, 1])
        if found.curve:
            areas += f" [{found.probability_auc:.2f}]"
            line = (found.curve["fpr"], found.curve["tpr"])
        # Each is thinner than the one under it, so that rows which coincide can all be seen.
        above = len(drawn) - 1 - place
        panel.plot(*line, linewidth=0.8 + 0.3 * above, markersize=0, **look)
        panel.plot(x, y, markersize=3 + above, zorder=3, **look)
        panel.text(0.62, 0.075 * above, areas, size=8, color=look["color"], in_layout=False)
