"""From a model's scores for each finding to probabilities, and to one threshold for them all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Calibration:
    """A finding's log-odds are its training log-odds, plus a weighted sum of its standardised
    scores. All findings share the weights, since validation has one or two cases of most.
    """

    offsets: list[float]
    """(findings,)"""
    weights: list[list[float]]
    """(findings, sources), for the scores as they come."""
    threshold: float

    @classmethod
    def fit(cls, scores: Floats, truth: NDArray[np.bool_], training: NDArray) -> "Calibration":
        """`scores` (studies, findings, sources) and `truth` are validation's; `training` is the
        training split's labels."""
        prior = logit((training.sum(0) + 0.5) / (len(training) + 1))
        mean, deviation = scores.mean(0), scores.std(0) + 1e-6
        standard = (scores - mean) / deviation

        def cost(values: Floats) -> float:
            odds = prior + values[0] + standard @ values[1:]
            return float((np.logaddexp(0, odds) - truth * odds).sum() + values @ values / 2)

        # A score that runs backwards on validation is noise, and is ignored.
        bounds = [(None, None), *[(0, None)] * scores.shape[2]]
        bias, *shared = minimize(cost, np.zeros(len(bounds)), bounds=bounds).x
        weights = np.array(shared) / deviation
        offsets = prior + bias - (weights * mean).sum(1)
        chances = expit(offsets + (scores * weights).sum(2))
        return cls(offsets.tolist(), weights.tolist(), best_threshold(chances))

    def probabilities(self, scores: Floats) -> Floats:
        return expit(np.array(self.offsets) + (scores * np.array(self.weights)).sum(2))


def best_threshold(chances: Floats) -> float:
    """The one of highest micro F1 if these probabilities are right. The F1 that validation
    happens to give is so jagged that its peak says little about any other studies."""
    ranked = np.sort(chances, axis=None)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return float(ranked[expected.argmax()])
