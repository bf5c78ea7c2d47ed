# FORWARD
from bench.runs.results import write_per_study  # noqa: F401
