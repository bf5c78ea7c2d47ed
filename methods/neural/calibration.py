"""From a model's scores for each finding to probabilities, and to one threshold for them all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Calibration:
    """A finding's log-odds are its training log-odds, plus a weighted sum of its standardised
    scores, plus a bonus if the beam's draft states it. All findings share the weights, since
    validation has one or two cases of most.
    """

    offsets: list[float]
    """(findings,)"""
    weights: list[list[float]]
    """(findings, sources), for the scores as they come."""
    threshold: float
    bonus: float

    @classmethod
    def fit(cls, scores: Floats, drafted: Mask, truth: Mask, training: Mask) -> "Calibration":
        """`scores` (studies, findings, sources), `drafted` and `truth` are validation's;
        `training` is the training split's labels."""
        prior = logit((training.sum(0) + 0.5) / (len(training) + 1))
        mean, deviation = scores.mean(0), scores.std(0) + 1e-6
        standard = (scores - mean) / deviation

        def cost(values: Floats) -> float:
            odds = prior + values[0] + values[1] * drafted + standard @ values[2:]
            return float((np.logaddexp(0, odds) - truth * odds).sum() + values @ values / 2)

        # A score that runs backwards on validation is noise, and is ignored.
        bounds = [(None, None), *[(0, None)] * (1 + scores.shape[2])]
        bias, bonus, *shared = minimize(cost, np.zeros(len(bounds)), bounds=bounds).x
        weights = np.array(shared) / deviation
        offsets = prior + bias - (weights * mean).sum(1)
        chances = expit(offsets + (scores * weights).sum(2) + bonus * drafted)
        return cls(offsets.tolist(), weights.tolist(), best_threshold(chances), float(bonus))

    def probabilities(self, scores: Floats, drafted: Mask) -> Floats:
        odds = np.array(self.offsets) + (scores * np.array(self.weights)).sum(2)
        return expit(odds + self.bonus * drafted)


def best_threshold(chances: Floats) -> float:
    """The one of highest micro F1 if these probabilities are right. The F1 that validation
    happens to give is so jagged that its peak says little about any other studies."""
    ranked = np.sort(chances, axis=None)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return float(ranked[expected.argmax()])
