# FORWARD
from bench.runs.folder import DataSource, RunConfig, source_of  # noqa: F401
