# FORWARD
from metrics.core.metric import Floats  # noqa: F401
from metrics.core.metric import Statistic  # noqa: F401
from metrics.core.metric import mean_of  # noqa: F401
from metrics.core.metric import means_of  # noqa: F401
from metrics.core.metric import ratio  # noqa: F401
