"""`python -m bench`."""

import sys
from importlib.util import find_spec
from pathlib import Path


def shadowing() -> str | None:
    """Our packages have common names, and Python looks in the current folder first."""
    home = Path(__file__).resolve().parent.parent
    for name in ("leaderboards", "methods", "metrics"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            return (
                f"error: {spec.origin} hides this harness's {name} package; rename it, "
                "run from another folder, or use python -P -m bench"
            )
    return None


if __name__ == "__main__":
    if message := shadowing():
        print(message, file=sys.stderr)
        sys.exit(2)

    from bench.cli import main

    sys.exit(main())
