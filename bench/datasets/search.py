# FORWARD
from bench.datasets.files import locate  # noqa: F401
