"""`doctor`, `list` and `data`: the commands that say what there is to work with."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import bench
from bench.cli import options
from bench.cli.options import option
from metrics.base.settings import parse_pairs


def doctor(
    context: typer.Context,
    methods: Annotated[
        str, option("Names from `list`, or file.py:ClassName.", "A,B")
    ] = "dcl,kb_align",
    preset: Annotated[
        str | None,
        option("Default: paper with a GPU, else compact.", "NAME"),
    ] = None,
    settings: options.Settings = None,
    device: options.Device = None,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.Labeler = "builtin",
    fetch: Annotated[
        bool, option("Download the weights that are absent.", None, "--fetch")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what works here, before you queue a job. Exits with 1 if `run` would fail."""

    def show(check: Any) -> None:
        print(f"{check.status:<7} {check.name}: {check.detail}", flush=True)
        if check.remedy:
            print(f"{'':<7} remedy: {check.remedy}")

    checks = bench.diagnose(
        **options.given(context, "as_json", "settings"),
        settings=parse_pairs(settings or [], "--set"),
        show=None if as_json else show,
    )
    failed = [check.name for check in checks if check.status == "failed"]
    if as_json:
        print(json.dumps({"ok": not failed, "checks": list(map(asdict, checks))}, indent=1))
    elif failed:
        print(f"\nA run would fail here: see {', '.join(failed)}.")
    else:
        print("\nNothing was found that would stop a run.")
    if failed:
        raise typer.Exit(1)


def listing(
    method: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None,
    dataset: options.DatasetName = None,
) -> None:
    """List the methods, datasets, presets, metrics and ablations, or one method's settings."""
    from tabulate import tabulate

    if method is not None:
        rows = bench.method_settings(method, dataset)
        table = tabulate(rows, "keys", disable_numparse=True)
        print(table if rows else "It has no settings.")
        return
    groups = bench.available()
    for title, items in groups.items():
        title += " (`list NAME` shows the settings)" if title == "Methods" else ""
        print(title, *(f"  {name:<15} {about}" for name, about in items.items()), "", sep="\n")


data = typer.Typer(help="Download or check a dataset.", rich_markup_mode=None)


@data.command()
def fetch(
    name: Annotated[str, typer.Argument(help="iu_xray; the others cannot be downloaded.")],
    out: Annotated[Path | None, option("Default: the cache.", "DIR")] = None,
) -> None:
    """Download IU-Xray from NLM, with R2Gen's split."""
    from bench.api import LICENCE

    folder = bench.fetch_data(name, out)
    print(LICENCE)
    where = f" --data {out}" if out else ""
    print(f"It is in {folder}; use it with --dataset iu_xray{where}")


@data.command("check")
def check_data(dataset: options.DatasetName = None, data: options.Data = None) -> None:
    """Report counts and leaks between splits. Exit with status 1 if an image cannot be read."""
    found = bench.check_data(dataset, data)
    print(found, flush=True)
    if found.bad_images:
        print(f"error: {len(found.bad_images):,} of the images cannot be read", file=sys.stderr)
        raise typer.Exit(1)
