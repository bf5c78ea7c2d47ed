# FORWARD
from methods.vision.encoders import load_backbone  # noqa: F401
