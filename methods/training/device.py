# FORWARD
from methods.device import has_bf16  # noqa: F401
