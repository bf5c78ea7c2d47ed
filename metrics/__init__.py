"""Scores for radiology reports. Imports without torch."""

from metrics.base.errors import InputError
from metrics.base.settings import Config, setting
from metrics.clinical.errors import FindingError, find_errors
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler
from metrics.core.metric import Metric, Output, Pairs, Statistic, Unavailable, mean_of
from metrics.core.prose import restore_prose
from metrics.core.scores import Difference, Score, Scores, Slice, SliceDifference
from metrics.reward import make_reward
from metrics.scorer import Scorer, score

__all__ = [
    "LABELS",
    "Config",
    "Difference",
    "FindingError",
    "InputError",
    "Labeler",
    "Metric",
    "Output",
    "Pairs",
    "Score",
    "Scorer",
    "Scores",
    "Slice",
    "SliceDifference",
    "Statistic",
    "Unavailable",
    "find_errors",
    "load_labeler",
    "make_reward",
    "mean_of",
    "restore_prose",
    "score",
    "setting",
]
