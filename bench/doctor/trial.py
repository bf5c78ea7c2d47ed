# FORWARD
from bench.doctor import with_context  # noqa: F401
