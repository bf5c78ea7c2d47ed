# FORWARD
from metrics.text.metrics import rouge_l  # noqa: F401
