"""`bench leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options


def leaderboard(
    folders: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    out: Annotated[Path | None, options.option("Default: the first folder.", "DIR")] = None,
    rank_by: Annotated[
        str | None, options.option("The metric that orders the rows. Default: cider.", "METRIC")
    ] = None,
    cases: Annotated[
        int, options.option("Put this many studies, images and text, in the page.", "N", min=0)
    ] = 0,
    by: options.By = None,
    data: options.Data = None,
    export: Annotated[
        Path | None, options.option("Also copy the records, which hold no report text.", "DIR")
    ] = None,
) -> None:
    """Rebuild tables, plots and the HTML page from result records."""
    from bench.api import tools

    results = tools.leaderboard(
        folders, out=out, rank_by=rank_by, cases=cases, by=by or (), data=data, export=export
    )
    print(results)
    assert results.file
    if by:
        print(f"Wrote {results.file.with_name('slices.md')}, and beside it .json")
    page = results.file.with_suffix(".html")
    print(f"Wrote {page}, and beside it .md, .csv, .json, .tex and plots/")
