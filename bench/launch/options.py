# FORWARD
from bench.runs.machine import talking_runtime  # noqa: F401
