"""The metric `finding_errors`: what a radiologist would correct, counted and weighed.

A report is read as `claims`, which `matching` pairs with the other report's, and whose
`attributes` are then compared. docs/findings.md gives the rules and their reasons.
Those modules are imported on first use, since the extractor takes a while to load.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from metrics.clinical.errors.kinds import KINDS, FindingError
from metrics.clinical.recognition import NO_CONTENT, check_readable, not_reports
from metrics.core.metric import Floats, Metric, Output, Pairs, Statistic, ratio

if TYPE_CHECKING:
    from metrics.clinical.errors.claims import Claims

__all__ = ["COLUMNS", "FINDING_SCORE", "KINDS", "FindingError", "FindingErrors", "find_errors"]

FINDING_SCORE = "finding_score"
_PARTS = ("studies", "reports", "found", "lost")
COLUMNS = (*_PARTS, *(f"abnormal_{part}" for part in _PARTS), *KINDS)
"""What the statistic's rows hold."""


class FindingErrors(Metric):
    outputs = (
        Output(FINDING_SCORE, "Finding score"),
        Output("finding_score_abnormal", "Finding score, abnormal", headline=False),
        Output("finding_errors", "Errors per report", higher_is_better=False, headline=False),
        *(Output(kind, title, False, False) for kind, title in KINDS.items()),
    )
    undefined = "undefined: no reference has an abnormal finding"

    @property
    def signature(self) -> str:
        from metrics.clinical.findings import vocabulary

        return vocabulary.VERSION

    def statistic(self, pairs: Pairs) -> Statistic:
        check_readable(pairs, truth_from_file=False)
        return finding_errors(pairs.predictions, pairs.references)


def find_errors(prediction: str, reference: str) -> list[FindingError]:
    """The errors of a predicted report, in the order of `KINDS`.

    >>> (error,) = find_errors("Small left effusion.", "Small right effusion. Normal heart.")
    >>> error.kind, error.reason
    ('wrong_place', 'pleural effusion: the left, where the reference has the right')
    """
    from metrics.clinical.errors.claims import read_claims
    from metrics.clinical.errors.matching import judge

    errors = judge(read_claims(prediction), read_claims(reference)).errors
    return sorted(errors, key=lambda error: list(KINDS).index(error.kind))


def finding_errors(predictions: Sequence[str], references: Sequence[str]) -> Statistic:
    from metrics.clinical.errors.claims import read_claims
    from metrics.clinical.errors.matching import judge

    @cache  # many reports claim the same, and most often nothing
    def row(said: "Claims", true: "Claims", is_report: bool) -> list[float]:
        found, errors = judge(said, true)
        parts = [1, is_report, found, sum([error.weight for error in errors])]
        kinds = [error.kind for error in errors]
        return [
            *parts,
            *(parts if true.is_abnormal else [0] * len(parts)),
            *map(kinds.count, KINDS),
        ]

    distinct = list(dict.fromkeys(predictions))
    doubted = {distinct[at]: why for at, why in not_reports(distinct, True).items()}
    rows = []
    for prediction, reference in zip(predictions, references, strict=True):
        said, why = read_claims(prediction), doubted.get(prediction)
        # The extractor knows rarer findings than the test for content does.
        has_content = bool(said.findings) or prediction == reference
        is_report = why is None or (why == NO_CONTENT and has_content)
        rows.append(row(said if is_report else read_claims(""), read_claims(reference), is_report))
    return Statistic(np.array(rows, np.float64), _finish)


def _finish(total: Floats) -> dict[str, Floats]:
    whole, abnormal, counts = np.split(np.moveaxis(total, -1, 0), [len(_PARTS), 2 * len(_PARTS)])
    return {
        FINDING_SCORE: _score(*whole),
        "finding_score_abnormal": _score(*abnormal),
        "finding_errors": ratio(counts.sum(0), whole[0], np.nan),
        **{kind: ratio(count, whole[0], np.nan) for kind, count in zip(KINDS, counts, strict=True)},
    }


def _score(studies: Floats, reports: Floats, found: Floats, lost: Floats) -> Floats:
    """Weights are pooled over the studies, so a normal report earns nothing for a normal study.

    One study alone is smoothed, as sentence BLEU is: most pairs have nothing found, and the plain
    ratio would give them all 0, however many errors they have.
    """
    pooled = ratio(found, found + lost, 1.0)
    alone = (2 + found) / (2 + found + 6 * lost)
    return np.where(studies == 1, alone, pooled) * ratio(reports, studies, np.nan)
