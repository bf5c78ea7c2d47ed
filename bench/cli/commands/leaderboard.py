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
    from bench.report import publish
    from leaderboards.render import formats
    from leaderboards.tables import ranking

    out = out or (folders[0] if folders[0].is_dir() else folders[0].parent)
    sliced = publish.write_slices(folders, out, by, rank_by, data) if by else []
    for board in publish.rebuild(folders, out, rank_by, cases, data, export):
        print(formats.plain(ranking.ranking(board)))
    if sliced:
        print(*map(formats.plain, sliced), sep="\n")
        print(f"Wrote {out / 'slices.md'}, and beside it .json")
    print(f"Wrote {out / 'leaderboard.html'}, and beside it .md, .csv, .json, .tex and plots/")
