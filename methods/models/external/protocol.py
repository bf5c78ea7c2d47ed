# FORWARD
from methods.models.external import ANSWER  # noqa: F401
