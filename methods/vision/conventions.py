# FORWARD
from methods.vision.encoders import has_default_conventions  # noqa: F401
