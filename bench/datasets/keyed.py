# FORWARD
from bench.datasets.files import read_studies  # noqa: F401
