"""`bench generate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.commands import options


def generate(
    run: Annotated[Path, typer.Argument(help="A run folder, or a model's folder.")],
    images: Annotated[
        list[Path], typer.Argument(help="Image files, folders of them, or a manifest.")
    ],
    group: Annotated[
        str | None, options.option("Every N images are a study, or each folder is.", "N|folder")
    ] = None,
    out: Annotated[Path | None, options.option("Write a .csv or .jsonl file.", "FILE")] = None,
    explain: Annotated[
        bool, options.option("Show what it was built from.", None, "--explain")
    ] = False,
    picture: Annotated[
        Path | None, options.option("Draw DCL's graph, as PNG or PDF.", "FILE")
    ] = None,
    indication: Annotated[
        list[str] | None, options.option("Why a study was ordered; once for each.", "TEXT")
    ] = None,
    prior_report: Annotated[
        list[str] | None, options.option("The earlier study's report; once for each.", "TEXT")
    ] = None,
    method: options.PlugIn = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Write a report for new images from a run folder. For research, not for patient care."""
    from bench.api import trained
    from leaderboards.render.formats import printable

    grouping: Any = int(group) if group and group.isdecimal() else group
    reports = trained.generate(
        run,
        images,
        group=grouping,
        out=out,
        indications=indication or None,
        prior_reports=prior_report or None,
        explain=explain,
        picture=picture,
        method=method,
        device=device,
    )
    print("For research only, not for patient care.", file=sys.stderr)
    if out:
        print(printable(f"{len(reports):,} reports are in {out}"), file=sys.stderr)
    for each in reports:
        if as_json:
            print(each.as_json(explain))
        elif explain or not out:
            if len(reports) > 1:
                print(printable(f"# {each.id}: {', '.join(each.images)}"))
            print(printable(each.report))
            if explain:
                print(each.explanation)
