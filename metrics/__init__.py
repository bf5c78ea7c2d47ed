"""Scores for radiology reports. Imports without torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from metrics.clinical.findings import Finding, extract_findings

__all__ = [
    "LABELS",
    "Config",
    "Difference",
    "Finding",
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
    "extract_findings",
    "find_errors",
    "load_labeler",
    "make_reward",
    "mean_of",
    "restore_prose",
    "score",
    "setting",
]


def __getattr__(name: str) -> Any:
    """The extractor is imported when first used, since it builds its vocabulary on import."""
    if name not in ("Finding", "extract_findings"):
        raise AttributeError(f"module 'metrics' has no attribute {name!r}")
    return getattr(import_module("metrics.clinical.findings"), name)
