"""A board's figures: intervals, text against findings, ROC curves and training curves."""

import io
import warnings
from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leaderboards.render.formats import printable
from leaderboards.rows import Board, Row
from metrics.clinical.labels import LABELS

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a method's name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}
_UNDATED = {"png": {}, "pdf": {"CreationDate": None}}


def figures(board: Board) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each figure's name, and its PNG and PDF."""
    kinds = {"intervals": _intervals, "frontier": _frontier, "roc": _roc, "training": _training}
    for name, draw in kinds.items():
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            if (figure := draw(board)) is None:
                continue
            figure.suptitle(printable(board.title))
            files = {kind: io.BytesIO() for kind in _UNDATED}
            for kind, file in files.items():
                figure.savefig(file, format=kind, dpi=130, metadata=_UNDATED[kind])
        yield name, {kind: file.getvalue() for kind, file in files.items()}


def _short(row: Row) -> str:
    name = printable(row.label)
    return name if len(name) <= 48 else name[:47] + "…"


def _styled(board: Board) -> list[tuple[Row, dict[str, Any]]]:
    """A row keeps one look in all figures."""
    looks = cycle(product(("-", "--", ":", "-."), _COLOURS))
    return [
        (row, {"color": colour, "linestyle": line})
        for row, (line, colour) in zip(board.rows, looks, strict=False)
    ]


def _legend(figure: Figure, rows: list[tuple[Row, dict[str, Any]]]) -> None:
    lines = [Line2D([], [], **look) for _, look in rows]
    legend = figure.legend(lines, ["name"] * len(rows), loc="outside lower center", ncols=3)
    for text, (row, _) in zip(legend.get_texts(), rows, strict=True):
        text.set_text(_short(row))  # afterwards, since a label that starts with "_" is dropped
    legend.set_frame_on(False)


def _intervals(board: Board) -> Figure | None:
    metrics = [m for m in board.headline if any(row.mean(m) is not None for row in board.rows)]
    if not metrics:
        return None
    figure = Figure((11, 1.6 + 0.32 * len(board.rows)), layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for panel, metric in zip(panels, metrics, strict=True):
        for place, (row, look) in enumerate(_styled(board)):
            if (mean := row.mean(metric)) is None:
                continue
            if row.is_constant:
                panel.axvline(mean, color="0.7", linewidth=0.8, zorder=0)
            if None not in (ends := row.interval(metric)):
                panel.plot(ends, [place, place], color=look["color"])
            panel.plot(mean, place, "o", color=look["color"])
            if (gain := row.gain(metric)) is not None:
                panel.plot(mean - gain, place, "x", color="0.35")
        panel.set_title(board.heading(metric))
        panel.locator_params(axis="x", nbins=4)
    panels[0].set_yticks(range(len(board.rows)), [_short(row) for row in board.rows])
    panels[0].set_ylim(len(board.rows) - 0.5, -0.5)
    figure.supxlabel(
        "● score with its 95% interval     × shuffled score     grey line: constant", size=9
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
    looks = [(row, look | {"linestyle": ""}) for row, look in _styled(board) if row in rows]
    for (_, look), marker in zip(looks, cycle("os^Dv"), strict=False):
        look["marker"] = marker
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
    _legend(figure, looks)
    return figure


def _curved(board: Board) -> list[tuple[Row, dict[str, Any]]]:
    """The rows to draw curves for: with more than there are colours, those at their defaults."""
    rows = _styled(board)
    plain = [(row, look) for row, look in rows if not row.first.overrides]
    return plain if len(rows) > len(_COLOURS) and len(plain) > 1 else rows


def _roc(board: Board) -> Figure | None:
    rows = [(row, look) for row, look in _curved(board) if row.first.roc.get("curves")]
    if not rows:
        return None
    figure = Figure((11, 7.2 + 0.07 * len(rows)), layout="constrained")
    panels = figure.subplots(3, 5, sharex=True, sharey=True).ravel()
    for panel, label in zip(panels, (*LABELS, "micro"), strict=True):
        panel.set_title("All labels (micro)" if label == "micro" else label, size=9)
        curves = [(row.first.roc["curves"].get(label), look) for row, look in rows]
        drawn = [(curve, look) for curve, look in curves if curve]
        if not drawn:
            panel.text(0.5, 0.5, "one class only", ha="center", color="0.5")
            continue
        panel.plot([0, 1], [0, 1], color="0.85", linewidth=0.8)
        for place, (curve, look) in enumerate(drawn):
            panel.plot(curve["fpr"], curve["tpr"], linewidth=1.1, **look)
            if len(rows) <= len(_COLOURS):
                height = 0.02 + 0.075 * (len(drawn) - 1 - place)
                panel.text(
                    1, height, f"{curve['auc']:.2f}", ha="right", size=8, color=look["color"]
                )
    for panel in panels[10:]:
        panel.set_xlabel("False positive rate")
    areas = "; the numbers are areas" * (len(rows) <= len(_COLOURS))
    figure.supylabel(f"True positive rate (first seed{areas})", size=9)
    _legend(figure, rows)
    for text, (row, _) in zip(figure.legends[0].get_texts(), rows, strict=True):
        text.set_text(f"{_short(row)}, from {row.first.roc.get('source')}")
    return figure


def _training(board: Board) -> Figure | None:
    rows = [(row, look) for row, look in _curved(board) if row.first.history]
    if not rows:
        return None
    series = {
        "loss": "Training loss",
        "val_bleu_4": "Validation BLEU-4",
        "val_cider": "Validation CIDEr",
        "val_distinct_reports": "Distinct validation reports",
    }
    figure = Figure((11, 3.2 + 0.07 * len(rows)), layout="constrained")
    for panel, (key, title) in zip(figure.subplots(1, len(series)), series.items(), strict=True):
        for row, look in rows:
            for record in row.records:
                points = [
                    (n, entry[key]) for n, entry in enumerate(record.history, 1) if key in entry
                ]
                panel.plot(*zip(*points, strict=True), marker=".", linewidth=1, **look)
        panel.set(title=title, xlabel="Epoch")
        panel.locator_params(axis="x", integer=True)
    _legend(figure, rows)
    return figure
