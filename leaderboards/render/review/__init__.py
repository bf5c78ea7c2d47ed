"""The readers' page of a blind review. It is given nothing that a reader may not know."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from leaderboards.render.page import asset, render
from metrics.clinical.errors import KINDS

_MEANINGS = {
    "false_finding": "The report states a finding that is not there.",
    "omitted_finding": "The report leaves out a finding that is there.",
    "wrong_place": "A true finding has the wrong side, zone or position.",
    "wrong_severity": "A true finding has the wrong severity or size.",
    "invented_comparison": "The report describes a change since a prior study that the "
    "reference does not.",
    "omitted_comparison": "The report leaves out a change that the reference describes.",
}


@dataclass(frozen=True)
class Sheet:
    """One study."""

    pictures: list[bytes]
    """JPEG."""
    reference: str
    reports: dict[str, str]
    """By letter."""


def review_page(review: str, sheets: Sequence[Sheet]) -> str:
    studies = [
        vars(sheet) | {"pictures": [base64.b64encode(each).decode() for each in sheet.pictures]}
        for sheet in sheets
    ]
    scripts = ("page/scripts/elements.js", "review/work.js", "review/sheet.js")
    return render(
        "review/review.html",
        data={"review": review, "kinds": KINDS, "studies": studies},
        meanings={title: _MEANINGS[kind] for kind, title in KINDS.items()},
        styles="\n".join(map(asset, ("page/styles/theme.css", "review/review.css"))),
        scripts="\n".join(map(asset, scripts)),
    )
