"""`review`: a blind reader study."""

import json
from pathlib import Path
from typing import Annotated

import typer

import bench
from bench.cli import options
from bench.cli.options import option

app = typer.Typer(help="Draw a blind reader study, and read its ratings.", rich_markup_mode=None)


@app.command()
def draw(
    context: typer.Context,
    folders: Annotated[
        list[Path], typer.Argument(help="Run folders, saved rows, or folders of them.")
    ],
    out: Annotated[Path, option("The page. Its key goes beside it.", "HTML")] = Path("review.html"),
    studies: Annotated[int, option("How many to draw.", "N", min=1)] = 50,
    seed: Annotated[int, option("Of the sample.", "N")] = 0,
    data: options.Data = None,
) -> None:
    """Write one offline page for the readers, and a key that stays with you."""
    print(bench.draw_review(**options.given(context)))


@app.command()
def read(
    key: Annotated[Path, typer.Argument(help="The key that `review draw` wrote.")],
    ratings: Annotated[list[Path], typer.Argument(help="The readers' files, or folders of them.")],
    as_json: options.Json = False,
) -> None:
    """Give each method's errors, the readers' agreement, and each metric's with them."""
    review = bench.read_review(key, ratings)
    print(json.dumps(review.as_json(), indent=1) if as_json else str(review).rstrip("\n"))
