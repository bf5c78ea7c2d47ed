"""The mean of each pair's BLEU-2, which is what ReXrank and RadCliQ call BLEU."""

import math
from collections import Counter
from itertools import pairwise

from metrics.core.metric import Metric, Output
from metrics.core.pairs import Pairs
from metrics.core.prose import single_spaced
from metrics.core.statistic import Statistic, mean_of

_SMOOTHING = 0.1  # stands for the matched bigrams where there are none, as in fast-bleu


def sentence_bleu_2(prediction: str, reference: str) -> float:
    said, true = _words(prediction), _words(reference)
    words = (Counter(said) & Counter(true)).total()
    if not words:
        return 0.0
    bigrams = (Counter(pairwise(said)) & Counter(pairwise(true))).total() or _SMOOTHING
    brevity = math.exp(min(0, 1 - len(true) / len(said)))
    return brevity * math.sqrt(words / len(said) * bigrams / max(1, len(said) - 1))


def _words(report: str) -> list[str]:
    return [word for word in single_spaced(report).lower().replace(".", " .").split(" ") if word]


class SentenceBleu(Metric):
    outputs = (Output("sentence_bleu_2", "Sentence BLEU-2"),)

    def statistic(self, pairs: Pairs) -> Statistic:
        return mean_of("sentence_bleu_2", list(map(sentence_bleu_2, pairs.prose, pairs.references)))
