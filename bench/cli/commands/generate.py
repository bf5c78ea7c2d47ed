"""`bench generate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
from bench.progress import say
from metrics.base.errors import InputError


def generate(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    images: Annotated[list[Path], typer.Argument(help="Each study's views, in order.")],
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
    from bench import load_run
    from bench.cli import explanation
    from leaderboards.render.formats import printable

    trained = load_run(run, method=method, device=device)
    if len(images) > trained.views and len(images) % trained.views:
        raise InputError(
            f"this model takes {trained.views} views of each study; {len(images)} were given"
        )
    studies = [images[at : at + trained.views] for at in range(0, len(images), trained.views)]
    if picture and (len(studies) > 1 or picture.suffix.lower() not in (".png", ".pdf")):
        raise InputError("--picture takes a .png or .pdf file, and draws one study")
    predictions = trained.generate(
        studies, indications=indication or None, prior_reports=prior_report or None
    )

    say("For research only, not for patient care.")
    if picture:
        explanation.draw_graph(predictions[0], picture)
    for study, prediction in zip(studies, predictions, strict=True):
        names = [str(study[view % len(study)]) for view in range(trained.views)]
        if "pixels" not in trained.inputs:  # which alone are repeated
            names = list(map(str, study))
        if as_json:
            shown = asdict(prediction) if explain else {"report": prediction.report}
            print(json.dumps({"images": names, **shown}, default=float))
            continue
        if len(predictions) > 1:
            print(printable(f"# {', '.join(names)}"))
        print(printable(prediction.report))
        if explain:
            print(explanation.describe(prediction))
