"""`evaluate`, `generate`, `probe` and `export`: the commands that use a stored run."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import bench
from bench.cli import options
from bench.cli.options import option


def evaluate(
    context: typer.Context,
    runs: Annotated[list[Path], typer.Argument(help="Run or model folders, or folders of runs.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    split: options.Split = "test",
    method: options.PlugIn = None,
    device: options.Device = None,
    out: Annotated[Path, option("For a model without its run.", "DIR")] = options.OUT,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.RunLabeler = None,
    protocol: options.Protocol = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    as_json: options.Json = False,
) -> None:
    """Test trained models on another dataset, or score them again on their own."""
    results = bench.evaluate(**options.given(context, "as_json"))
    if as_json:
        print(*(json.dumps(record.as_json()) for record in results), sep="\n")
    else:
        print(f"{results}\nThe records are in the run folders, where `leaderboard` finds them.")


def generate(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run folder, or a model's folder.")],
    images: Annotated[
        list[Path], typer.Argument(help="Image files, folders of them, or a manifest.")
    ],
    group: Annotated[
        str | None, option("Every N images are a study, or each folder is.", "N|folder")
    ] = None,
    out: Annotated[Path | None, option("Write a .csv or .jsonl file.", "FILE")] = None,
    explain: Annotated[bool, option("Show what it was built from.", None, "--explain")] = False,
    picture: Annotated[Path | None, option("Draw DCL's graph, as PNG or PDF.", "FILE")] = None,
    indication: Annotated[
        list[str] | None, option("Why a study was ordered; once for each.", "TEXT")
    ] = None,
    prior_report: Annotated[
        list[str] | None, option("The earlier study's report; once for each.", "TEXT")
    ] = None,
    method: options.PlugIn = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Write a report for new images from a run folder. For research, not for patient care."""
    from leaderboards.render.formats import printable

    grouping: Any = int(group) if group and group.isdecimal() else group
    reports = bench.generate(
        **options.given(context, "as_json", "group", "indication", "prior_report"),
        group=grouping,
        indications=indication or None,
        prior_reports=prior_report or None,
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


def probe(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    method: options.PlugIn = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Show whether a trained model uses its parts, by swapping each between validation studies."""
    found = bench.probe_run(**options.given(context, "as_json"))
    print(json.dumps(found.as_json(), indent=1) if as_json else found)


def export(
    run: Annotated[Path, typer.Argument(help="A run folder, or one of its evaluations.")],
    file: Annotated[Path, typer.Argument(help="A new .csv, .jsonl, or ReXrank-style .json file.")],
    studies: Annotated[
        Path | None, option("ReXrank's own file, to add the reports to a copy of.", "FILE")
    ] = None,
) -> None:
    """Write a run's reports as ordinary prose, for other tools to score."""
    count = bench.export(run, file, studies=studies)
    print(f"wrote {count:,} reports to {file}", file=sys.stderr)
