"""`leaderboard`, `table` and `check`: the commands that read result records."""

from pathlib import Path
from typing import Annotated

import typer

import bench
from bench.cli import options
from bench.cli.options import option
from metrics.base.errors import InputError


def leaderboard(
    context: typer.Context,
    folders: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    out: Annotated[Path | None, option("Default: the first folder.", "DIR")] = None,
    rank_by: Annotated[
        str | None, option("The metric that orders the rows. Default: cider.", "METRIC")
    ] = None,
    cases: Annotated[
        int, option("Put this many studies, images and text, in the page.", "N", min=0)
    ] = 0,
    by: options.By = None,
    data: options.Data = None,
    export: Annotated[
        Path | None, option("Also copy the records, which hold no report text.", "DIR")
    ] = None,
    bundled: Annotated[
        bool, option("Add our rows on IU-Xray, where comparable.", None, "--bundled")
    ] = False,
) -> None:
    """Rebuild tables, plots and the HTML page from result records."""
    results = bench.leaderboard(**options.given(context))
    print(results)
    assert results.file
    if by:
        print(f"Wrote {results.file.with_name('slices.md')}, and beside it .json")
    page = results.file.with_suffix(".html")
    print(f"Wrote {page}, and beside it .md, .csv, .json, .tex and plots/")


def table(
    context: typer.Context,
    sources: Annotated[
        list[Path], typer.Argument(help="A TOML file, folders of result records, or both.")
    ],
    rows: Annotated[
        list[str] | None,
        option(
            "As the leaderboard labels them, or quoted:METHOD; =NAME renames one. Repeatable.",
            "A,B=NAME",
            "--rows",
            "--row",
        ),
    ] = None,
    columns: Annotated[str | None, option("Default: the headline scores.", "A,B")] = None,
    reference: Annotated[str | None, option("Test the other rows against it.", "ROW")] = None,
    board: Annotated[
        str | None, option("Part of a title or signature, if there are several.", "TEXT")
    ] = None,
    caption: Annotated[str | None, option("Plain text.", "TEXT")] = None,
    label: Annotated[str | None, option("LaTeX's label. Default: tab:results.", "TEXT")] = None,
    digits: Annotated[int | None, option("Decimal places. Default: 3.", "N")] = None,
    wide: Annotated[
        bool | None, option("Span both columns. Default: if needed.", None, "--wide/--narrow")
    ] = None,
    out: Annotated[
        Path | None, option("The files' name. Default: the TOML file's, or table.", "NAME")
    ] = None,
) -> None:
    """Write a paper's table as LaTeX and Markdown, with a paragraph on how it was made."""
    made = bench.table(**options.given(context))
    print(f"{made}\n\nWrote {', '.join(map(str, made.files))}")


def check(
    results: Annotated[list[Path], typer.Argument(help="Searched for result.json files.")],
    baseline: Annotated[Path, option("The stored values and tolerances.", "FILE")],
    update: Annotated[bool, option("Write the baseline instead.", None, "--update")] = False,
    prune: Annotated[
        bool, option("With --update: drop what the results lack.", None, "--prune")
    ] = False,
    tolerance: Annotated[
        str | None,
        option("As 0.05 or 5%. Default: 6.5%, and none for the same reports.", "SHARE"),
    ] = None,
    metrics: Annotated[str | None, option("Check only these, such as bleu_4,cider.", "A,B")] = None,
    junit: Annotated[Path | None, option("Also write JUnit XML.", "FILE")] = None,
) -> None:
    """Exit with status 1 if results have drifted from a baseline, or noise could hide it."""
    if update:
        rows = bench.update_baseline(
            results, baseline, prune=prune, tolerance=tolerance, metrics=metrics
        )
        print(f"Wrote {baseline}, with {len(rows)} row{'s' * (len(rows) > 1)}.")
        return
    if prune:
        raise InputError("--prune goes with --update")
    verdict = bench.check(results, baseline, tolerance=tolerance, metrics=metrics, junit=junit)
    print(verdict)
    if not verdict.passed:
        raise typer.Exit(1)
