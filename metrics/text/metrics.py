"""The metrics of words. `sentence_bleu` and `temporal` read prose, and the rest the protocol's
tokens."""

import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np

from metrics.core.metric import Metric, Output, Pairs, Statistic, Unavailable, mean_of, ratio
from metrics.core.prose import single_spaced
from metrics.text import meteor
from metrics.text.ngrams import ORDERS, Overlap, bleu, cider, rouge

_SMOOTHING = 0.1  # stands for the matched bigrams where there are none, as in fast-bleu
_WORDS = """
    bigger change cleared constant decrease decreased decreasing elevated elevation enlarged
    enlargement enlarging expanded greater growing improved improvement improving increase increased
    increasing larger new persistence persistent persisting progression progressive reduced removal
    resolution resolved resolving smaller stability stable stably unaltered unchanged unfolded worse
    worsen worsened worsening
"""
_CHANGES = frozenset(_WORDS.split())


def _overlap(pairs: Pairs) -> Overlap:
    return Overlap(pairs.prediction_tokens, pairs.reference_tokens)


class Bleu(Metric):
    outputs = tuple(
        Output(f"bleu_{n}", f"BLEU-{n}", headline=n == ORDERS) for n in range(1, ORDERS + 1)
    )
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        return bleu(pairs.shared(_overlap))


class Meteor(Metric):
    outputs = (Output("meteor", "METEOR"),)
    reads_raw_text = False

    def check(self) -> None:
        if reason := meteor.unavailable():
            raise Unavailable(reason)

    def statistic(self, pairs: Pairs) -> Statistic:
        self.check()
        try:
            return meteor.meteor(pairs.prediction_tokens, pairs.reference_tokens)
        except meteor.MeteorError as error:
            raise Unavailable(str(error)) from error


class Rouge(Metric):
    outputs = (Output("rouge_l", "ROUGE-L"),)
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        return rouge(pairs.shared(_overlap))


class Cider(Metric):
    outputs = (Output("cider", "CIDEr"),)
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        if len(set(pairs.reference_tokens)) == 1:
            raise Unavailable("undefined: it needs at least two different references")
        return cider(pairs.shared(_overlap))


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
    """The mean of each pair's BLEU-2, which is what ReXrank and RadCliQ call BLEU."""

    outputs = (Output("sentence_bleu_2", "Sentence BLEU-2"),)

    def statistic(self, pairs: Pairs) -> Statistic:
        return mean_of("sentence_bleu_2", list(map(sentence_bleu_2, pairs.prose, pairs.references)))


def temporal_f1(prediction: str, reference: str) -> float:
    """1 if neither report has such a word."""
    said, true = _changes(prediction), _changes(reference)
    return 2 * len(said & true) / (len(said) + len(true)) if said or true else 1.0


def _changes(report: str) -> frozenset[str]:
    text = re.sub(r"[^\w\s.,:;()]", "", re.sub("[_-]", " ", report.lower()))
    return _CHANGES.intersection(re.findall(r"\w+", text))


class Length(Metric):
    """No measure of quality: it shows a system that gains by saying little, or everything."""

    outputs = (Output("length_ratio", "Length ratio", headline=False),)
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        both = zip(pairs.prediction_tokens, pairs.reference_tokens, strict=True)
        words = np.array([[len(text.split()) for text in pair] for pair in both], np.float64)
        return Statistic(
            words, lambda total: {"length_ratio": ratio(total[..., 0], total[..., 1], np.nan)}
        )


class Temporal(Metric):
    """Temporal F1 (Zhang et al., Libra, 2025): agreement on the words that describe change."""

    outputs = (Output("temporal_f1", "Temporal F1"),)

    def statistic(self, pairs: Pairs) -> Statistic:
        return mean_of("temporal_f1", list(map(temporal_f1, pairs.prose, pairs.references)))
