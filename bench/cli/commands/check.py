"""`bench check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
from bench.progress import say
from metrics.base.errors import InputError


def check(
    results: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    baseline: Annotated[Path, options.option("The stored values and tolerances.", "FILE")],
    update: Annotated[
        bool, options.option("Write the baseline instead.", None, "--update")
    ] = False,
    prune: Annotated[
        bool, options.option("With --update: drop what the results lack.", None, "--prune")
    ] = False,
    junit: Annotated[Path | None, options.option("Also write JUnit XML.", "FILE")] = None,
) -> None:
    """Exit with status 1 if results have drifted from a baseline."""
    from bench import drift
    from bench.drift import read_baseline, updated
    from leaderboards.render import formats
    from leaderboards.search import find_records
    from leaderboards.tables.table import Cell, Table, number_cell
    from metrics.base.storage import write_json, write_text

    if prune and not update:
        raise InputError("--prune goes with --update")
    if junit and junit.resolve() == baseline.resolve():
        raise InputError("--junit would overwrite the baseline")
    if update:
        # Reading it first also keeps any other kind of file from being overwritten.
        old = read_baseline(baseline) if baseline.exists() and baseline.stat().st_size else None
        new = updated(old, drift.named_rows(find_records(results), old), prune)
        write_json(baseline, asdict(new))
        print(f"Wrote {baseline}, with {len(new.rows)} rows.")
        return
    if junit:  # until there is a verdict, so that an earlier pass cannot stand for this check
        write_text(junit, drift.junit([drift.Check("check", "results", "it did not finish")]))
    checks, uncovered = drift.compare(find_records(results), read_baseline(baseline))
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
