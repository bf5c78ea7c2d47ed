# FORWARD
from bench.report.results import Paths, Results, as_paths  # noqa: F401
