# FORWARD
from metrics.base.storage import convert  # noqa: F401
