# FORWARD
from bench.runs.results import ScoringOptions, check_predictions  # noqa: F401
