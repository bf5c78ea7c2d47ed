"""`bench data`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options

data = typer.Typer(help="Download or check a dataset.", rich_markup_mode=None)


@data.command()
def fetch(
    name: Annotated[str, typer.Argument(help="iu_xray; the others cannot be downloaded.")],
    out: Annotated[Path | None, options.option("Default: the cache.", "DIR")] = None,
) -> None:
    """Download IU-Xray from NLM, with R2Gen's split."""
    from bench.api.data import LICENCE, fetch_data

    folder = fetch_data(name, out)
    print(LICENCE)
    where = f" --data {out}" if out else ""
    print(f"It is in {folder}; use it with --dataset iu_xray{where}")


@data.command()
def check(dataset: options.DatasetName = None, data: options.Data = None) -> None:
    """Report counts and leaks between splits. Exit with status 1 if an image cannot be read."""
    from bench.api.data import check_data

    found = check_data(dataset, data)
    print(found, flush=True)
    if found.bad_images:
        print(f"error: {len(found.bad_images):,} of the images cannot be read", file=sys.stderr)
        raise typer.Exit(1)
