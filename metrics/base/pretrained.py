# FORWARD
from metrics.base.hub import NO_CODE, batches_by_length, device, quiet_transformers, whole_model  # noqa: F401
