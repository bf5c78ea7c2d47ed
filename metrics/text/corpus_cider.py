"""CIDEr-D with the document frequencies of a fixed corpus, for scoring one batch at a time."""

import math
from collections import Counter
from collections.abc import Sequence

from metrics.core.metric import Metric, Output
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic, mean_of
from metrics.text.ngrams import ORDERS


class CorpusCider(Metric):
    """`corpus` holds reports after the protocol, as words joined by spaces."""

    outputs = (Output("cider", "CIDEr"),)

    def __init__(self, corpus: Sequence[str]) -> None:
        super().__init__()
        counts: Counter[str] = Counter()
        for words in map(str.split, corpus):
            for order in range(1, ORDERS + 1):
                counts.update(set(_grams(words, order)))
        self._rarest = math.log(len(corpus))
        # Most n-grams occur once, and weigh the same as those that were never seen.
        self._weights = {g: self._rarest - math.log(n) for g, n in counts.items() if n > 1}

    def statistic(self, pairs: Pairs) -> Statistic:
        sides = zip(pairs.prediction_tokens, pairs.reference_tokens, strict=True)
        return mean_of("cider", [self._score(said.split(), true.split()) for said, true in sides])

    def _score(self, prediction: list[str], reference: list[str]) -> float:
        cosines = 0.0
        for order in range(1, ORDERS + 1):
            said, true = self._vector(prediction, order), self._vector(reference, order)
            if norms := math.hypot(*said.values()) * math.hypot(*true.values()):
                cosines += sum(min(said.get(g, 0), w) * w for g, w in true.items()) / norms
        gap = max(len(prediction) - 1, 0) - max(len(reference) - 1, 0)
        return 10 * cosines / ORDERS * math.exp(-(gap**2) / 72)

    def _vector(self, words: list[str], order: int) -> dict[str, float]:
        counts = Counter(_grams(words, order))
        return {gram: n * self._weights.get(gram, self._rarest) for gram, n in counts.items()}


def _grams(words: list[str], order: int) -> list[str]:
    return [" ".join(words[start : start + order]) for start in range(len(words) - order + 1)]
