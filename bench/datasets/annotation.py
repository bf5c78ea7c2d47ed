# FORWARD
from bench.datasets.reader import FILE_NAME  # noqa: F401
