"""Scores for radiology reports. Imports without torch."""

from metrics.base.errors import InputError
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler
from metrics.core.scores import Difference, Score, Scores
from metrics.scorer import Scorer, score

__all__ = [
    "LABELS",
    "Difference",
    "InputError",
    "Labeler",
    "Score",
    "Scorer",
    "Scores",
    "load_labeler",
    "score",
]
