"""`bench leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
from metrics.base.errors import unknown


def leaderboard(
    folders: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    out: Annotated[Path | None, options.option("Default: the first folder.", "DIR")] = None,
    rank_by: Annotated[str, options.option("The metric that orders the rows.", "METRIC")] = "cider",
    cases: Annotated[
        int, options.option("Put this many studies, images and text, in the page.", "N", min=0)
    ] = 0,
    data: options.Data = None,
    export: Annotated[
        Path | None, options.option("Also copy the records, which hold no report text.", "DIR")
    ] = None,
) -> None:
    """Rebuild tables, plots and the HTML page from result records."""
    from bench.evaluation import publish
    from leaderboards.record import find_records
    from leaderboards.render import formats
    from leaderboards.rows import make_boards
    from leaderboards.tables import ranking
    from leaderboards.tables.plan import PATTERN
    from metrics.registry import default_outputs

    if rank_by not in default_outputs():
        raise unknown("metric", rank_by, default_outputs())
    records = find_records(folders)
    boards = make_boards(records.values(), rank_by)
    out = out or (folders[0] if folders[0].is_dir() else folders[0].parent)
    publish.write_everything(out, boards, records, cases, data)
    plans = [path for folder in folders for path in sorted(folder.glob(PATTERN))]
    for plan in plans:
        publish.write_ablation(out, plan, records.values())
    for board in boards:
        print(formats.plain(ranking.ranking(board)))
    print(f"Wrote {out / 'leaderboard.html'}, and beside it .md, .csv, .json, .tex and plots/")
    if export:
        publish.export_records(records, plans, export)
        print(f"Copied {len(records)} records to {export}")
