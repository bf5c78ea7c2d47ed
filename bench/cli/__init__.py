"""The command line."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from bench.cli.overview import overview


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default this process's own, and return its exit status."""
    if message := _shadowing():
        print(message, file=sys.stderr)
        return 2
    if arguments is None and sys.argv[1:2] in (["score"], ["compare"], ["label"]):
        # They make many small objects and few cycles, so collecting would be an eighth of the time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments in (["--help"], ["-h"]) and (page := overview()):
        print(page)
        return 0

    from bench.cli import app  # only now, since it imports the packages that may be hidden

    return app.main(arguments)


def _shadowing() -> str | None:
    """Our packages have common names, and Python looks in PYTHONPATH and, with -m, the current
    folder first."""
    home = Path(__file__).resolve().parents[2]
    for name in ("leaderboards", "methods", "metrics"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            return (
                f"error: {spec.origin} hides this harness's {name} package; rename it, "
                "or use cxr-bench with that folder left out of PYTHONPATH"
            )
    return None
