"""The figures for papers."""

from dataclasses import replace

import pytest
from matplotlib.lines import Line2D

from leaderboards.render.plots import finding, roc_sheets, styled
from leaderboards.rows import Row, make_boards
from tests.leaderboards.records import record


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
