"""Temporal F1 (Zhang et al., Libra, 2025): agreement on the words that describe change."""

import re

from metrics.core.metric import Metric, Output
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic, mean_of

_WORDS = """
    bigger change cleared constant decrease decreased decreasing elevated elevation enlarged
    enlargement enlarging expanded greater growing improved improvement improving increase increased
    increasing larger new persistence persistent persisting progression progressive reduced removal
    resolution resolved resolving smaller stability stable stably unaltered unchanged unfolded worse
    worsen worsened worsening
"""
_CHANGES = frozenset(_WORDS.split())


def temporal_f1(prediction: str, reference: str) -> float:
    """1 if neither report has such a word."""
    said, true = _changes(prediction), _changes(reference)
    return 2 * len(said & true) / (len(said) + len(true)) if said or true else 1.0


def _changes(report: str) -> frozenset[str]:
    text = re.sub(r"[^\w\s.,:;()]", "", re.sub("[_-]", " ", report.lower()))
    return _CHANGES.intersection(re.findall(r"\w+", text))


class Temporal(Metric):
    outputs = (Output("temporal_f1", "Temporal F1"),)

    def statistic(self, pairs: Pairs) -> Statistic:
        return mean_of("temporal_f1", list(map(temporal_f1, pairs.prose, pairs.references)))
