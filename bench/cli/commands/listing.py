"""`bench list`."""

from contextlib import suppress
from dataclasses import asdict, fields
from typing import Annotated

import typer

from bench.cli.commands import options
from methods.interface import PRESETS

_PRESETS = {
    "tiny": "downloads nothing; a small CNN trained from scratch",
    "lite": "every component, but narrow, on a frozen pretrained encoder; for a CPU",
    "compact": "a small pretrained encoder that is fine-tuned; for a CPU",
    "paper": "the published settings; needs a GPU",
}


def listing(
    method: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None,
    dataset: options.DatasetName = None,
) -> None:
    """List the methods, datasets, presets, metrics and ablations, or one method's settings."""
    from tabulate import tabulate

    from bench.ablations.ablation import built_in_ablations, load_ablation
    from bench.datasets import registry as datasets
    from bench.runs.experiment import NoSuchPreset, configure
    from methods.registry import available, find
    from metrics import registry

    if dataset is not None:
        dataset, _ = datasets.find(dataset)
    if method is not None:
        entry, values = find(method), {}
        for preset in PRESETS:
            with suppress(NoSuchPreset):
                values[preset] = asdict(configure(entry, preset, dataset or "iu_xray", {}).config)
        rows = [
            [
                item.name,
                *(str(each[item.name]) for each in values.values()),
                item.metadata.get("about", ""),
            ]
            for item in fields(entry.cls.Config)
        ]
        headers = ["Setting", *values, "Meaning"]
        print(tabulate(rows, headers, disable_numparse=True) if rows else "It has no settings.")
        return
    groups = {
        "Methods (`list NAME` shows the settings)": available(),
        "Datasets": datasets.available(),
        "Presets": {preset: _PRESETS[preset] for preset in PRESETS},
        "Metrics": registry.available(),
        "Ablations": {name: load_ablation(name).title for name in built_in_ablations()},
    }
    for title, items in groups.items():
        print(title, *(f"  {name:<15} {about}" for name, about in items.items()), "", sep="\n")
