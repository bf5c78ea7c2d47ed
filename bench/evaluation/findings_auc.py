"""Teacher-forced finding AUC: whether a model finds "the heart is enlarged" likelier, beside "the
heart is normal", for the studies that have the finding. No decoding comes into it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metrics.clinical.labels import LABELS, NEGATIVE, Labeler, present
from metrics.core.statistic import Floats, ratio

_CANDIDATES = 3000


@dataclass(frozen=True)
class Contrast:
    label: int
    stated: str
    denied: str


def contrasts(training: Sequence[str], labeler: Labeler) -> list[Contrast]:
    """For each finding, the most frequent training sentence that states it alone, and the most
    frequent one that denies it. Where none does, the most frequent normal sentence stands in."""
    uses = Counter(part.strip() for report in training for part in report.split(" ."))
    sentences = [f"{text} ." for text, _ in uses.most_common(_CANDIDATES) if text]
    labels = labeler.label(sentences)
    stated = present(labels)
    findings = present(labels, uncertain=1)[:, 1:].sum(1)
    normal, found = np.flatnonzero(findings == 0), []
    for label in range(1, len(LABELS)):
        states = np.flatnonzero(stated[:, label] & (findings == 1))
        denies = [*normal[labels[normal, label] == NEGATIVE], *normal[:1]]
        if len(states) and denies:
            found.append(Contrast(label, sentences[states[0]], sentences[denies[0]]))
    return found


def pooled_auc(scores: Floats, truth: NDArray[np.bool_], weights: Floats) -> Floats:
    """The share of pairs, one study with a finding and one without, that are ordered rightly.

    `scores` and `truth` are (studies, findings). There is one result for each row of `weights`
    (resamples, studies), and it is NaN where there is no such pair.
    """
    right, pairs = np.zeros((2, len(weights)))
    for score, has in zip(scores.T, truth.T, strict=True):
        wins = (np.sign(score[has, None] - score[~has]) + 1) / 2
        right += ((weights[:, has] @ wins) * weights[:, ~has]).sum(1)
        pairs += weights[:, has].sum(1) * weights[:, ~has].sum(1)
    return ratio(right, pairs, np.nan)
