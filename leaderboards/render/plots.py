"""A board's figures: intervals, text against findings, ROC curves and training curves."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from leaderboards.render.formats import printable
from leaderboards.render.looks import legend, name, styled
from leaderboards.render.roc_plot import roc_sheets
from leaderboards.rows import Board
from leaderboards.tables.marks import chart_key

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


def figures(board: Board) -> dict[str, dict[str, bytes]]:
    """Each figure's PNG and PDF, by its name."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {kind: _files(figure, board) for kind, figure in _drawn(board) if figure}


def _drawn(board: Board) -> Iterator[tuple[str, Figure | None]]:
    yield "intervals", _intervals(board)
    yield "frontier", _frontier(board)
    for number, sheet in enumerate(roc_sheets(board), 1):
        yield "roc" if number == 1 else f"roc-{number}", sheet
    yield "training", _training(board)


def _files(figure: Figure, board: Board) -> dict[str, bytes]:
    figure.suptitle(printable(board.title))
    files = {kind: io.BytesIO() for kind in _UNDATED}
    for kind, file in files.items():
        figure.savefig(file, format=kind, dpi=130, metadata=_UNDATED[kind])
        figure.set_layout_engine("none")  # laying out is most of the time, and once is enough
    return {kind: file.getvalue() for kind, file in files.items()}


def _intervals(board: Board) -> Figure | None:
    metrics = [m for m in board.headline if any(row.mean(m) is not None for row in board.rows)]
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


def _frontier(board: Board) -> Figure | None:
    """Rows of one method that differ in one numeric setting alone are joined in its order."""
    metrics = ("ce_f1_macro", "ce13_f1_micro")
    rows = [r for r in board.rows if None not in map(r.mean, ("cider", *metrics))]
    if len(rows) < 2:
        return None
    numeric = {
        (row.first.method, key)
        for row in rows
        for key, value in row.first.overrides.items()
        if len(row.first.overrides) == 1 and type(value) in (int, float)
    }
    figure = Figure((11, 4.6 + 0.06 * len(rows)), layout="constrained")
    looks = [(row, look | {"linestyle": ""}) for row, look in styled(board) if row in rows]
    for panel, metric in zip(figure.subplots(1, 2, sharey=True), metrics, strict=True):
        for method, key in sorted(numeric):
            own = [
                r for r in rows if r.first.method == method and r.first.overrides.keys() <= {key}
            ]
            own.sort(key=lambda row: row.first.config.get(key, 0))
            panel.plot([r.mean(metric) for r in own], [r.mean("cider") for r in own], color="0.75")
        for row, look in looks:
            panel.plot(row.mean(metric), row.mean("cider"), **look)
        panel.set(xlabel=board.heading(metric))
    figure.axes[0].set(ylabel="CIDEr")
    legend(figure, looks)
    return figure


def _training(board: Board) -> Figure | None:
    rows = [(row, look) for row, look in styled(board) if row.first.history]
    if not rows:
        return None
    figure = Figure((11, 3.2 + 0.07 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(TRAINING_CURVES))
    for panel, (key, title) in zip(panels, TRAINING_CURVES.items(), strict=True):
        for row, look in rows:
            for record in row.records:
                points = [
                    (n, entry[key]) for n, entry in enumerate(record.history, 1) if key in entry
                ]
                panel.plot(*zip(*points, strict=True), markersize=2.5, linewidth=1, **look)
        panel.set(title=title, xlabel="Epoch")
        panel.locator_params(axis="x", integer=True)
    legend(figure, rows)
    return figure
