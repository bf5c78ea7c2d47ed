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
    method: Annotated[str | None, options.option("A plug-in's code.", "FILE.py:CLASS")] = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Write a report for new images from a run folder. For research, not for patient care."""
    import numpy as np

    from bench.cli import explanation
    from bench.datasets.image_cache import in_memory
    from bench.datasets.images import SIDE, read_image
    from bench.runs.folder import RunFolder
    from bench.runs.runner import load_method, predict
    from leaderboards.render.formats import printable

    folder = RunFolder(run)
    config = folder.read_config()
    views = config["views"]
    if len(images) < views:
        say(f"note: this model takes {views} views of a study, so the images are repeated")
        images = [images[view % len(images)] for view in range(views)]
    if len(images) % views:
        raise InputError(f"this model takes {views} views of each study; {len(images)} were given")
    if picture and (len(images) > views or picture.suffix.lower() not in (".png", ".pdf")):
        raise InputError("--picture takes a .png or .pdf file, and draws one study")
    pixels = np.stack([read_image(path, config.get("image_side", SIDE)) for path in images])
    studies = in_memory(pixels.reshape(-1, views, *pixels.shape[1:]))
    predictions = predict(load_method(folder, method, device), studies)

    say("For research only, not for patient care.")
    if config.get("synthetic"):
        say("note: this model was trained on synthetic pictures")
    if picture:
        explanation.draw_graph(predictions[0], picture)
    for index, prediction in enumerate(predictions):
        names = [str(path) for path in images[index * views : (index + 1) * views]]
        if as_json:
            shown = asdict(prediction) if explain else {"report": prediction.report}
            print(json.dumps({"images": names, **shown}, default=float))
            continue
        if len(predictions) > 1:
            print(printable(f"# {', '.join(names)}"))
        print(printable(prediction.report))
        if explain:
            print(explanation.describe(prediction))
