# FORWARD
from metrics.text.metrics import Temporal  # noqa: F401
