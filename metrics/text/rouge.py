"""ROUGE-L as the COCO scorer defines it: an F-measure with β = 1.2, averaged over samples."""

from collections.abc import Sequence

import numpy as np

from metrics.core.statistic import Statistic, mean_of

_BETA_SQUARED = 1.2**2


def rouge_l(predictions: Sequence[str], references: Sequence[str]) -> Statistic:
    scores = [_score(p.split(), r.split()) for p, r in zip(predictions, references, strict=True)]
    return mean_of("rouge_l", np.array(scores))


def _score(prediction: list[str], reference: list[str]) -> float:
    # Bit-parallel longest common subsequence (Hyyrö 2004): a row of the table is one integer,
    # with a zero bit wherever the row steps up.
    places: dict[str, int] = {}
    bit = 1
    for word in reference:
        places[word] = places.get(word, 0) | bit
        bit <<= 1
    row = full = bit - 1
    for place in filter(None, map(places.get, prediction)):
        matched = row & place
        row = (row + matched) | (row - matched)
    common = len(reference) - (row & full).bit_count()
    if not common:
        return 0.0
    precision, recall = common / len(prediction), common / len(reference)
    return (1 + _BETA_SQUARED) * precision * recall / (recall + _BETA_SQUARED * precision)
