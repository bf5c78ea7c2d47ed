# FORWARD
from metrics.text.metrics import SentenceBleu  # noqa: F401
