"""`bench export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options


def export(
    run: Annotated[Path, typer.Argument(help="A run folder, or one of its evaluations.")],
    file: Annotated[Path, typer.Argument(help="A new .csv, .jsonl, or ReXrank-style .json file.")],
    studies: Annotated[
        Path | None, options.option("ReXrank's own file, to add the reports to a copy of.", "FILE")
    ] = None,
) -> None:
    """Write a run's reports as ordinary prose, for other tools to score."""
    from bench.api import tools

    count = tools.export(run, file, studies=studies)
    print(f"wrote {count:,} reports to {file}", file=sys.stderr)
