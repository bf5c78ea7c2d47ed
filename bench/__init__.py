"""Train, score and rank chest X-ray report generators. Each name is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api.data import load_dataset
    from bench.api.running import ablate, evaluate, read_results, run, sweep
    from bench.api.trained import Run, load_run
    from bench.report.results import Results, RunsFailed
    from leaderboards.record import Record

__all__ = [
    "Record",
    "Results",
    "Run",
    "RunsFailed",
    "ablate",
    "evaluate",
    "load_dataset",
    "load_run",
    "read_results",
    "run",
    "sweep",
]

_HOMES = {
    "Record": "leaderboards.record",
    "Results": "bench.report.results",
    "Run": "bench.api.trained",
    "RunsFailed": "bench.report.results",
    "ablate": "bench.api.running",
    "evaluate": "bench.api.running",
    "load_dataset": "bench.api.data",
    "load_run": "bench.api.trained",
    "read_results": "bench.api.running",
    "run": "bench.api.running",
    "sweep": "bench.api.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
