# FORWARD
from metrics.core.metric import Pairs  # noqa: F401
from metrics.core.metric import Side  # noqa: F401
