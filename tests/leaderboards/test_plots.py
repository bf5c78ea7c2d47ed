"""The figures for papers."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.lines import Line2D

from bench.runs.search import find_records
from leaderboards.render.frontier import frontier, named_rows
from leaderboards.render.plots import finding, roc_sheets, styled
from leaderboards.rows import Row, make_boards
from metrics.core.scores import Score
from tests.leaderboards.records import record
from tests.support import ROOT


def variants(count):
    one = record("good", 40)
    return [replace(one, experiment=str(n), overrides={"size": n}) for n in range(count)]


def test_no_two_rows_share_a_look():
    looks = [look for _, look in styled(make_boards(variants(100))[0])]
    for key in ("linestyle", "marker"):
        assert len({(look["color"], look[key]) for look in looks}) == 100
    assert all(Line2D([], [], **look) for look in looks)


def test_every_row_is_on_a_roc_sheet_with_its_area():
    *scored, last = variants(9)
    (board,) = make_boards([*scored, replace(last, per_label={})])
    sheets = list(roc_sheets(board))
    names = [text.get_text() for sheet in sheets for text in sheet.legends[0].get_texts()]
    assert names == [*(row.label for row in board.rows[:-1]), "good (size=8): no clinical scores"]
    areas = [text.get_text() for sheet in sheets for text in sheet.axes[0].texts]
    assert areas == [f"{last.per_label['No Finding']['roc_auc']:.2f}"] * 8


def test_the_point_of_the_reports_is_on_their_stored_curve():
    one = record("good", 40)
    found, curve = finding(Row("", (one,)), "Cardiomegaly"), one.roc["curves"]["Cardiomegaly"]
    assert found.point == pytest.approx((curve["fpr"][1], curve["tpr"][1]), abs=1e-4)
    assert (found.probability_auc, found.curve) == (None, None)


def test_the_curve_of_several_seeds_has_their_mean_area():
    def seed(height):
        curve = {"auc": (0.8 + height) / 2, "fpr": [0, 0.2, 1], "tpr": [0, height, 1]}
        roc = {"source": "probabilities", "curves": {"Edema": curve}}
        return replace(record("good", 40), roc=roc)

    found = finding(Row("", (seed(0.3), seed(0.9))), "Edema")
    assert found.probability_auc == pytest.approx(0.7)
    assert np.trapezoid(found.curve["tpr"], found.curve["fpr"]) == pytest.approx(0.7)


def placed(method, f1, cider, setting=None, **changes):
    scores = {"ce13_f1_micro": f1, "cider": cider}
    metrics = {name: Score(value, value - 0.03, value + 0.03) for name, value in scores.items()}
    own = {"experiment": f"{method}{setting}", "overrides": {"with": setting} if setting else {}}
    one = record("good", 40)
    return replace(one, method=method, metrics=metrics, replicates={}, **own | changes)


def crowd():
    return [
        *(placed(f"other{n}", 0.001 * n, 0.5 + 0.005 * n) for n in range(20)),
        placed("dcl", 0.003, 0.57),
        placed("dcl", 0.3, 0.58, "findings"),
        placed("kb_align", 0.007, 0.51),
        placed("kb_align", 0.34, 0.45, "a long list, of many=settings, that goes on and on"),
        placed("wordy", 0.02, 0.75),
        placed("both", 0.3, 0.7),
        placed("both", 0.36, 0.76, "text", inputs=["indication"]),
        placed("constant", 0, 0.34),
        placed("constant", 0, 0.49, "cider"),
        placed("constant", 0.15, 0.01, "findings"),
        placed("theirs", 0, 0.69, preset=None),
        placed("worse", 0, 0.3, preset=None),
    ]


def test_the_frontier_names_the_best_rows_the_core_methods_the_constants_and_an_outsider():
    named = named_rows(make_boards(crowd())[0].rows)
    assert {row.label.partition(",")[0] for row in named} == {
        *("wordy", "kb_align (with=a long list", "both", "both (with=text)", "dcl", "kb_align"),
        *("constant (with=cider)", "constant (with=findings)", "theirs"),
    }
    assert len(named_rows(make_boards(crowd()[:20])[0].rows)) == 8


@pytest.mark.parametrize("source", ["crowd", "leaderboard"])
def test_the_frontiers_names_cover_neither_each_other_nor_a_named_point(source):
    folder = ROOT / "leaderboards" / "results" / source
    (board,) = make_boards(crowd() if source == "crowd" else find_records([folder]).values())
    figure, named = frontier(board), named_rows(board.rows)
    (panel,) = figure.axes
    boxes = [text.get_window_extent() for text in panel.texts]
    points = panel.transData.transform([(r.mean("ce13_f1_micro"), r.mean("cider")) for r in named])
    assert len(boxes) == len(named)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert not any(box.padded(2).count_contains(points) for box in boxes)
    assert all(panel.bbox.count_contains(box.get_points()) == 2 for box in boxes)
    assert figure.get_figwidth() <= 3.5 and min(text.get_size() for text in panel.texts) >= 7
