"""`bench evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import bench
from bench.cli.commands import options


def evaluate(
    runs: Annotated[list[Path], typer.Argument(help="Run or model folders, or folders of runs.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    split: options.Split = "test",
    method: options.PlugIn = None,
    device: options.Device = None,
    out: Annotated[Path, options.option("For a model without its run.", "DIR")] = options.OUT,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.RunLabeler = None,
    protocol: options.Protocol = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    as_json: options.Json = False,
) -> None:
    """Test trained models on another dataset, or score them again on their own."""
    results = bench.evaluate(
        runs,
        dataset=dataset,
        data=data,
        split=split,
        method=method,
        device=device,
        out=out,
        metrics=metrics,
        labeler=labeler,
        protocol=protocol,
        uncertain=uncertain,
        reference_labels=reference_labels,
    )
    if as_json:
        print(*(json.dumps(record.as_json()) for record in results), sep="\n")
    else:
        print(f"{results}\nThe records are in the run folders, where `leaderboard` finds them.")
