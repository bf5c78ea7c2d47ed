# FORWARD
from metrics.learned.outside import Command  # noqa: F401
