# FORWARD
from methods.vision.encoders import load_backbone, timm_source  # noqa: F401
