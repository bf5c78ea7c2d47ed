# FORWARD
from bench.runs.results import scored_fields  # noqa: F401
from leaderboards.record import Record

with_scores_of = Record.with_scores_of
