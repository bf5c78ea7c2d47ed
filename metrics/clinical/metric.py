# FORWARD
from metrics.clinical.efficacy import FileLabels, minor_scores, prefixed  # noqa: F401
