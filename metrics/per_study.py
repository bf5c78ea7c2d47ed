# FORWARD
from metrics.scorer import Columns  # noqa: F401
from metrics.scorer import per_study  # noqa: F401
