# FORWARD
from metrics.references import BY_FOLD  # noqa: F401
from metrics.references import Folds  # noqa: F401
