"""Whether the labeler can read the references at all. If not, each gets No Finding, and any
predictions that it cannot read either score a perfect F1."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from metrics.core.metric import Unavailable
from metrics.core.pairs import Pairs

# Words that other languages lack, unlike "no", "normal", "pleural" and "edema".
_ENGLISH = re.compile(
    r"\b(?:the|and|with|without|there|are|not|lungs?|heart|chest|clear|acute|left|right|seen|size"
    r"|unremarkable|findings?|disease|abnormalit(?:y|ies)|effusions?|opacit(?:y|ies)|cardiomegaly"
    r"|atelectasis|evidence|changes?|unchanged|limits|study|exam|pulmonary|mild|small|nothing|wnl"
    r"|nad|cardiopulmonary|radiograph|x-?ray|healthy)\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(r"\W*(?:normal|negative|stable)\W*", re.IGNORECASE)
_FEW_WORDS = 3
_SHARE = 0.2


def check_readable(pairs: Pairs, truth_from_file: bool) -> None:
    """Raise `Unavailable` unless a fifth of the references are English or have a finding named.

    Where the truth comes from a file, the labeler reads only the predictions, so English ones do.
    """
    if _is_enough(english := _are_english(pairs.references)):
        return
    if truth_from_file and _is_enough(_are_english(pairs.predictions)):
        return
    labels = pairs.prediction_labels if truth_from_file else pairs.reference_labels
    named = ~np.isnan(labels[:, 1:]).all(1)
    if pairs.labeler.startswith("builtin-"):
        # Its stems match "atelectasia" by chance, and it misses the "sin" that denies it.
        reports = pairs.predictions if truth_from_file else pairs.references
        named &= np.array([len(report.split()) <= _FEW_WORDS for report in reports])
    if not _is_enough(read := english | named):
        raise Unavailable(
            f"undefined: the labeler recognised {read.sum():,} of the {len(pairs):,} references; "
            "it reads English chest X-ray reports"
        )


def _are_english(reports: Sequence[str]) -> NDArray[np.bool_]:
    return np.array([bool(_ENGLISH.search(text) or _VERDICT.fullmatch(text)) for text in reports])


def _is_enough(read: NDArray[np.bool_]) -> bool:
    return bool(read.mean() >= _SHARE)
