"""CIDEr against findings F1, one column wide and in black and grey. A few rows are named, with
their intervals, and the others are faint dots."""

import re
import textwrap
from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from leaderboards.render.formats import printable
from leaderboards.rows import Board, Row
from leaderboards.tables.table import advantages, chart_key
from metrics.clinical.efficacy import FINDINGS_F1

_AXES = (FINDINGS_F1, "cider")
_CORE = ("dcl", "kb_align")
_NAMED = 8
_SIZE = 7
_KINDS = {"Method": ("o", "black"), "Outside model": ("^", "black"), "Constant": ("s", "white")}
_FAINT = "0.72"


def named_rows(rows: Sequence[Row]) -> list[Row]:
    """Of the methods that had only images, the best on each axis and on both, by their product; of
    those that had more, the best on both; the best constant on each axis; the two core methods at
    their defaults; and the highest outside model. Where those are fewer than eight, the ranking
    gives the rest, with methods that are not yet named first."""
    constants, outside, ours = (
        [row for row in rows if _kind(row) == kind]
        for kind in ("Constant", "Outside model", "Method")
    )
    fair, helped = [r for r in ours if not advantages(r)], [r for r in ours if advantages(r)]
    best = [max(own, key=lambda row: prod(_point(row))) for own in (fair, helped) if own]
    for own, axis in product(filter(None, (fair, constants)), (0, 1)):
        best.append(max(own, key=lambda row: _point(row)[axis]))
    plainest = sorted(ours, key=lambda row: len(row.first.overrides))
    core = [next((row for row in plainest if row.first.method == name), None) for name in _CORE]
    named = {row.label: row for row in [*best, *filter(None, core), *outside[:1]]}
    while len(named) < min(_NAMED, len(rows)):
        methods = {row.first.method for row in named.values()}
        others = (row for row in rows if row.label not in named)
        row = min(others, key=lambda row: row.first.method in methods)
        named[row.label] = row
    return list(named.values())


def _kind(row: Row) -> str:
    return "Constant" if row.is_constant else "Method" if row.first.preset else "Outside model"


def _point(row: Row) -> tuple[float, float]:
    return row.mean(_AXES[0]) or 0, row.mean(_AXES[1]) or 0


def frontier(board: Board) -> Figure | None:
    rows = [row for row in board.rows if None not in map(row.mean, _AXES)]
    if len(rows) < 2:
        return None
    named = named_rows(rows)
    figure = Figure((3.5, 3.9), layout="constrained")
    panel = figure.subplots()
    _join_variants(panel, rows)
    panel.plot(*zip(*map(_point, rows), strict=True), ".", color=_FAINT, markersize=3.5, zorder=1)
    if constants := [_point(row) for row in rows if row.is_constant]:
        for draw, reach in zip((panel.axvline, panel.axhline), np.max(constants, 0), strict=True):
            draw(reach, color="0.45", linewidth=0.6, linestyle=(0, (4, 3)), zorder=0)
    bars = [bar for row in named for bar in _bars(row)]
    for bar, cap in bars:
        panel.plot(*bar.T, color="0.4", linewidth=0.6, marker=cap, markersize=3, mew=0.6)
    for row in named:
        marker, face = _KINDS[_kind(row)]
        panel.plot(*_point(row), marker, color="black", mfc=face, markersize=4.5, mew=0.8)
    panel.margins(0.05, 0.07)
    panel.tick_params(labelsize=_SIZE)
    panel.set_xlabel(f"{board.heading(_AXES[0])}: is disease stated?", size=_SIZE + 1)
    panel.set_ylabel(f"{board.heading(_AXES[1])}: is the wording right?", size=_SIZE + 1)
    _legend(figure, named, len(named) < len(rows))
    figure.suptitle(textwrap.fill(printable(board.title), 52), size=_SIZE + 1)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # the labels are placed for this layout
    _label(panel, named, [bar for bar, _ in bars], rows)
    return figure


def _bars(row: Row) -> list[tuple[np.ndarray, str]]:
    """The two ends of each interval, and the marker that caps it. Neither score is ever below 0."""
    bars = []
    for axis, (metric, cap) in enumerate(zip(_AXES, "|_", strict=True)):
        low, high = row.interval(metric)
        if low is not None and high is not None:
            ends = np.array([_point(row)] * 2, np.float64)
            ends[:, axis] = max(low, 0), high
            bars.append((ends, cap))
    return bars


def _join_variants(panel: Axes, rows: Sequence[Row]) -> None:
    """Three or more rows of one method that differ in one numeric setting alone, in its order."""
    numeric = {
        (row.first.method, key)
        for row in rows
        for key, value in row.first.overrides.items()
        if len(row.first.overrides) == 1 and type(value) in (int, float)
    }
    for method, key in sorted(numeric):
        own = [r for r in rows if r.first.method == method and r.first.overrides.keys() <= {key}]
        own.sort(key=lambda row: row.first.config.get(key, 0))
        if len(own) > 2:
            panel.plot(*zip(*map(_point, own), strict=True), color=_FAINT, linewidth=0.6, zorder=0)


def _legend(figure: Figure, named: Sequence[Row], has_others: bool) -> None:
    used = set(map(_kind, named))
    keys = {
        kind: Line2D([], [], color="black", marker=marker, mfc=face, ms=4.5, mew=0.8, linestyle="")
        for kind, (marker, face) in _KINDS.items()
        if kind in used
    }
    if "Constant" in used:
        keys["Best constant"] = Line2D([], [], color="0.45", linewidth=0.6, linestyle=(0, (4, 3)))
    keys["95% interval"] = Line2D([], [], color="0.4", linewidth=0.6)
    if has_others:
        keys["Other row"] = Line2D([], [], color=_FAINT, marker=".", ms=3.5, linestyle="")
    figure.legend(
        keys.values(),
        keys,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=_SIZE,
        columnspacing=1,
        title=chart_key(named),
        title_fontsize=_SIZE,
    )


def _name(row: Row) -> str:
    """The method, and under it any settings."""
    method, bracket, rest = printable(row.label).partition(" (")
    settings = re.sub(", ?", ", ", bracket + rest).strip()
    lines = textwrap.wrap(f"{method} {advantages(row)}", 24, max_lines=2, placeholder="…")
    return "\n".join(lines + textwrap.wrap(settings, 24, max_lines=3, placeholder="…"))


def _label(
    panel: Axes, named: Sequence[Row], bars: Sequence[np.ndarray], rows: Sequence[Row]
) -> None:
    """Each name goes to the cheapest of many places around its point, with a line to it. To cover
    a named point or a name costs most, then to cross a line, to cover a bar, and distance."""
    pixels, unit = panel.transData.transform, panel.figure.dpi / 72

    def around(points: Sequence[Sequence[float]] | np.ndarray, margin: float) -> Bbox:
        return Bbox(np.sort(pixels(points), axis=0)).padded(margin * unit)

    taken = [around([_point(row)] * 2, 3.5) for row in named]
    lines, dots = [around(b, 1.5) for b in bars], [around([_point(r)] * 2, 1) for r in rows]
    leaders: list[Path] = []
    for row in sorted(named, key=lambda row: -_point(row)[1]):
        label = panel.text(0, 0, _name(row), size=_SIZE, ha="left", va="bottom", linespacing=1.05)
        label.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.3})
        size, point = label.get_window_extent().size, pixels(_point(row))
        options = []
        for reach, turn in product((6, 10, 15, 21, 28, 36, 48, 64, 84, 110), range(24)):
            way = np.array([np.cos(turn * np.pi / 12), np.sin(turn * np.pi / 12)])
            end = point + way * reach * unit
            corner = end - size * (1 - np.clip(3 * way, -1, 1)) / 2
            box, leader = Bbox([corner, corner + size]).padded(unit), Path([point, end])
            is_inside = all(panel.bbox.contains(x, y) for x, y in box.get_points())
            crossed = sum(leader.intersects_bbox(other, False) for other in taken)
            crossed += sum(other.intersects_bbox(box, False) for other in leaders)
            crossed += sum(leader.intersects_path(other, False) for other in leaders)
            cost = 1000 * (box.count_overlaps(taken) + (not is_inside)) + reach
            cost += 200 * (box.count_overlaps(lines) + 2 * crossed) + 12 * box.count_overlaps(dots)
            cost += 25 * (turn % 6 == 0)  # a line along an axis would look like an interval
            options.append((cost, box, leader))
        _, box, leader = min(options, key=lambda option: option[0])
        taken.append(box)
        leaders.append(leader)
        values = panel.transData.inverted().transform
        label.set_multialignment("right" if box.x1 < point[0] + 10 * unit else "left")
        label.set_position(tuple(values(box.p0 + unit)))
        panel.add_artist(Line2D(*values(leader.vertices).T, color="black", linewidth=0.4, zorder=1))
