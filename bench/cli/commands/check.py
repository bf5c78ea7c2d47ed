"""`bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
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
    tolerance: Annotated[
        str | None,
        options.option("As 0.05 or 5%. Default: 6.5%, and none for the same reports.", "SHARE"),
    ] = None,
    metrics: Annotated[
        str | None, options.option("Check only these, such as bleu_4,cider.", "A,B")
    ] = None,
    junit: Annotated[Path | None, options.option("Also write JUnit XML.", "FILE")] = None,
) -> None:
    """Exit with status 1 if results have drifted from a baseline, or noise could hide it."""
    from bench.api import tools

    if update:
        rows = tools.update_baseline(
            results, baseline, prune=prune, tolerance=tolerance, metrics=metrics
        )
        print(f"Wrote {baseline}, with {len(rows)} row{'s' * (len(rows) > 1)}.")
        return
    if prune:
        raise InputError("--prune goes with --update")
    verdict = tools.check(results, baseline, tolerance=tolerance, metrics=metrics, junit=junit)
    print(verdict)
    if not verdict.passed:
        raise typer.Exit(1)
