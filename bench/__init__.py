"""Train, score and rank chest X-ray report generators. The API is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api import *  # noqa: F403

__all__ = [
    *("run", "ablate", "sweep", "evaluate", "read_results", "Results", "Record", "RunsFailed"),
    *("load_run", "generate", "probe_run", "export", "Run", "Generated"),
    *("score", "compare", "label", "leaderboard", "table", "check", "update_baseline"),
    *("draw_review", "read_review", "label_findings"),
    *("load_dataset", "fetch_data", "check_data", "diagnose", "available", "method_settings"),
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module("bench.api"), name)


def __dir__() -> list[str]:
    return __all__
