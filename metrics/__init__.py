"""Scores for radiology reports. Imports without torch."""

from metrics.errors import InputError
from metrics.labelers import load_labeler
from metrics.labels import LABELS, Labeler
from metrics.scorer import Scorer, score
from metrics.scores import Difference, Score, Scores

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
