# FORWARD
from bench.datasets.phantom import _CLOSINGS, _SENTENCES, Phantom, _findings, _report, phantom  # noqa: F401
