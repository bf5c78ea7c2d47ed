# FORWARD
from bench.runs.results import scored_fields  # noqa: F401
