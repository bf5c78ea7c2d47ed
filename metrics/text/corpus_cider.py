# FORWARD
from metrics.text.similarity import CorpusCider  # noqa: F401
