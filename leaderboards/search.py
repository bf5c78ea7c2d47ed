# FORWARD
from bench.runs.search import EVALUATIONS, find_records  # noqa: F401
