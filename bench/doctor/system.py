# FORWARD
from bench.doctor import EXTRAS  # noqa: F401
