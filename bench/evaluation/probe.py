# FORWARD
from bench.probe import probe  # noqa: F401
