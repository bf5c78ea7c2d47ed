"""`bench probe`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli.commands import options

if TYPE_CHECKING:
    from bench.probe import Probe
    from leaderboards.tables.table import Table

_TITLES = {
    "reports_changed": "Reports changed",
    "log_likelihood": "Log-likelihood",
    "cider": "CIDEr",
    "finding_auc": "Finding AUC",
}


def probe(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    method: options.PlugIn = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Show whether a trained model uses its parts, by swapping each between validation studies."""
    from bench.api.probing import probe_run
    from leaderboards.render import formats

    found = probe_run(run, dataset, data, method, device)
    print(json.dumps(_json(found), indent=1) if as_json else formats.plain(_table(run, found)))


def _json(found: "Probe") -> dict[str, Any]:
    components = {
        name: {"reports_changed": ways["swap"]["reports_changed"].value}
        | {way: {k: score.as_json() for k, score in scores.items()} for way, scores in ways.items()}
        for name, ways in found.components.items()
    }
    unchanged = {name: score.as_json() for name, score in found.unchanged.items()}
    return vars(found) | {"unchanged": unchanged, "components": components}


def _table(run: Path, found: "Probe") -> "Table":
    from leaderboards.tables.table import MISSING, Cell, Table, interval_text
    from metrics.core.scores import Score

    def cells(scores: dict[str, Score], sign: str) -> list[Cell]:
        shown = []
        for name in _TITLES:
            score = scores.get(name, Score(None))
            style = ".3f" if name == "reports_changed" else f"{sign}z.3f"
            if score.value is None:
                shown.append(Cell(MISSING))
            else:
                text = f"{score.value:{style}} {interval_text(score.low, score.high)}"
                shown.append(Cell(text, score.value))
        return shown

    rows = [[Cell("As trained"), *cells(found.unchanged, "")]]
    for name, ways in found.components.items():
        rows.append([Cell(f"{name}, swapped"), *cells(ways["swap"], "+")])
        rows.append([Cell(f"{name}, averaged"), *cells(ways["mean"], "+")])
    notes = [
        f"On {found.samples:,} validation reports, with paired 95% intervals. Rows after the first "
        "give the share of reports that changed, and the change in each score.",
        "A model does not use a component if nothing changes when it gets another study's.",
    ]
    return Table(f"Probe of {run}", ["Component", *_TITLES.values()], rows, notes)
