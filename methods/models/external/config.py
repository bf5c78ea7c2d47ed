# FORWARD
from methods.models.external import ExternalConfig, named_command  # noqa: F401
