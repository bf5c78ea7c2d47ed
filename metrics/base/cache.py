"""Where files that can be built again are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`BENCH_CACHE`, or else cxr-report-bench in the user's cache folder. It may not exist yet."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BENCH_CACHE") or base / "cxr-report-bench")
