"""`bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
from bench.progress import say


def check(
    results: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    baseline: Annotated[Path, options.option("The stored values and tolerances.", "FILE")],
    update: Annotated[
        bool, options.option("Write the baseline instead.", None, "--update")
    ] = False,
    junit: Annotated[Path | None, options.option("Also write JUnit XML.", "FILE")] = None,
) -> None:
    """Exit with status 1 if results have drifted from a baseline."""
    from bench.evaluation import drift
    from leaderboards.record import find_records
    from leaderboards.render import formats
    from leaderboards.tables.table import Cell, Table, number_cell
    from metrics.base.storage import write_json, write_text

    records = find_records(results).values()
    if update:
        if baseline.exists() and baseline.stat().st_size:
            drift.read_baseline(baseline)  # so that no other kind of file is overwritten
        write_json(baseline, stored := drift.make_baseline(records))
        print(f"Wrote {baseline}, with {len(stored['rows'])} rows.")
        return
    checks, uncovered = drift.compare(records, drift.read_baseline(baseline))
    if junit:
        write_text(junit, drift.junit(checks))
    for name in uncovered:
        say(f"note: {name} is not in the baseline, so it is not checked")
    if not (failed := [each for each in checks if each.problem]):
        print(f"No drift: {len(checks)} checks passed.")
        return
    rows = [
        [
            Cell(each.row),
            Cell(each.metric),
            *(number_cell(value, ".10g") for value in (each.expected, each.found)),
            number_cell(each.tolerance, ".2g"),
            Cell(each.problem),
        ]
        for each in failed
    ]
    title = f"Drift: {len(failed)} of {len(checks)} checks failed."
    columns = ["Row", "Metric", "Baseline", "Now", "Tolerance", "Problem"]
    print(formats.plain(Table(title, columns, rows, ["If this is intended, run with --update."])))
    raise typer.Exit(1)
