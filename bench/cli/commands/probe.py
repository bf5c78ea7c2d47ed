"""`bench probe`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options


def probe(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    method: options.PlugIn = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Show whether a trained model uses its parts, by swapping each between validation studies."""
    from bench.api import tools

    found = tools.probe_run(run, dataset=dataset, data=data, method=method, device=device)
    print(json.dumps(found.as_json(), indent=1) if as_json else found)
