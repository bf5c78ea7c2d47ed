"""A board's figures. A row keeps one look in those of intervals, ROC curves and training curves,
and no two rows share one."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leaderboards.record import Curve
from leaderboards.render.formats import printable
from leaderboards.render.frontier import frontier
from leaderboards.rows import Board, Row
from leaderboards.tables.columns import shown_metrics
from leaderboards.tables.table import chart_key, chart_name
from metrics.clinical.labels import LABELS

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", ":")
_MARKERS = "os^DvPX*<>ph"

Look = dict[str, Any]
TRAINING_CURVES = {
    "loss": "Training loss",
    "val_bleu_4": "Validation BLEU-4",
    "val_cider": "Validation CIDEr",
    "val_distinct_reports": "Distinct validation reports",
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a method's name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}
_UNDATED = {"png": {}, "pdf": {"CreationDate": None}}
_KEY = (
    "A marker is a row's reports, and\nthe first number is their AUC.\n\n"
    "A row that gives probabilities has\ntheir curve, and their AUC in\nbrackets.\n\n"
    "All are means over seeds."
)


@dataclass(frozen=True)
class Finding:
    """A row's scores for one finding: means over seeds. Every row has an AUC from
    its reports, and a method that gives probabilities has one from those. They are never mixed."""

    f1: float | None
    precision: float | None
    recall: float | None
    report_auc: float | None
    """The area under the line from (0, 0) through `point` to (1, 1)."""
    point: tuple[float, float] | None
    """The reports' false and true positive rates; None if the references have one class."""
    probability_auc: float | None
    curve: Curve | None
    """Of the probabilities: the seeds' mean height, so its area is their mean AUC."""


def finding(row: Row, label: str) -> Finding | None:
    """None if a seed was not scored on this label."""
    if not all(label in record.per_label for record in row.records):
        return None
    recall = row.average(lambda record: record.per_label[label]["recall"])
    area = row.average(lambda record: record.per_label[label]["roc_auc"])
    curve = _mean_curve(row, label)
    return Finding(
        f1=row.average(lambda record: record.per_label[label]["f1"]),
        precision=row.average(lambda record: record.per_label[label]["precision"]),
        recall=recall,
        report_auc=area,
        # With one operating point, the area is the mean of sensitivity and specificity.
        point=None if area is None or recall is None else (1 + recall - 2 * area, recall),
        probability_auc=curve["auc"] if curve else None,
        curve=curve,
    )


def _mean_curve(row: Row, label: str) -> Curve | None:
    rocs = [record.roc for record in row.records if record.roc.get("source") == "probabilities"]
    curves = [curve for roc in rocs if (curve := roc.get("curves", {}).get(label))]
    if len(curves) < len(row.records):
        return None
    if len(curves) == 1:
        return curves[0]
    grid = np.linspace(0, 1, 101)
    heights = np.mean([np.interp(grid, each["fpr"], each["tpr"]) for each in curves], axis=0)
    area = float(np.mean([each["auc"] for each in curves]))
    return {"auc": area, "fpr": [0, *grid.tolist()], "tpr": [0, *heights.tolist()]}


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


def figures(board: Board) -> dict[str, dict[str, bytes]]:
    """Each figure's PNG and PDF, by its name."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {kind: _files(figure, board) for kind, figure in _drawn(board) if figure}


def _drawn(board: Board) -> Iterator[tuple[str, Figure | None]]:
    yield "intervals", _intervals(board)
    yield "frontier", frontier(board)
    for number, sheet in enumerate(roc_sheets(board), 1):
        yield "roc" if number == 1 else f"roc-{number}", sheet
    yield "training", _training(board)


def _files(figure: Figure, board: Board) -> dict[str, bytes]:
    if not figure.get_suptitle():
        figure.suptitle(printable(board.title))
    dpi = 220 if figure.get_figwidth() < 5 else 130
    files = {kind: io.BytesIO() for kind in _UNDATED}
    for kind, file in files.items():
        figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED[kind])
        figure.set_layout_engine("none")  # laying out is most of the time, and once is enough
    return {kind: file.getvalue() for kind, file in files.items()}


def _intervals(board: Board) -> Figure | None:
    shown = [m for m in shown_metrics(board) if m in board.headline]
    metrics = [m for m in shown if any(row.mean(m) is not None for row in board.rows)]
    if not metrics:
        return None
    figure = Figure(
        (max(11, 2 + 1.4 * len(metrics)), 1.6 + 0.32 * len(board.rows)), layout="constrained"
    )
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for panel, metric in zip(panels, metrics, strict=True):
        for place, (row, look) in enumerate(styled(board)):
            if (mean := row.mean(metric)) is None:
                continue
            if row.is_constant:
                panel.axvline(mean, color="0.7", linewidth=0.8, zorder=0)
            if None not in (ends := row.interval(metric)):
                panel.plot(ends, [place, place], color=look["color"])
            panel.plot(mean, place, marker=look["marker"], color=look["color"])
            if (gain := row.gain(metric)) is not None:
                panel.plot(mean - gain, place, "x", color="0.35")
        panel.set_title(board.heading(metric))
        panel.locator_params(axis="x", nbins=3)
    panels[0].set_yticks(range(len(board.rows)), [name(row) for row in board.rows])
    panels[0].set_ylim(len(board.rows) - 0.5, -0.5)
    figure.supxlabel(
        "Marker: score     Bar: its 95% interval, where there is one     × shuffled score"
        f"     Grey line: constant     {chart_key(board.rows)}".rstrip(),
        size=9,
    )
    return figure


def _training(board: Board) -> Figure | None:
    rows = [(row, look) for row, look in styled(board) if row.first.history]
    if not rows:
        return None
    figure = Figure((11, 3.2 + 0.07 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(TRAINING_CURVES))
    for panel, (key, title) in zip(panels, TRAINING_CURVES.items(), strict=True):
        for row, look in rows:
            for record, chosen in zip(row.records, row.epochs, strict=True):
                points = [
                    (n, entry[key]) for n, entry in enumerate(record.history, 1) if key in entry
                ]
                panel.plot(*zip(*points, strict=True), markersize=2.5, linewidth=1, **look)
                if chosen in (values := dict(points)):
                    panel.plot(chosen, values[chosen], "o", color=look["color"], fillstyle="none")
        panel.set(title=title, xlabel="Epoch (the chosen one is ringed)")
        panel.locator_params(axis="x", integer=True)
    legend(figure, rows)
    return figure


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
