"""`bench label`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options, reading
from bench.progress import say
from metrics.base.errors import InputError


def label(
    file: Annotated[Path, typer.Argument(help="A file of reports, or a run folder.")],
    out: Annotated[Path, options.option("The file to write.", "CSV")],
    labeler: options.Labeler = "builtin",
    column: options.Column = None,
    id_column: options.IdColumn = None,
    strip_markup: reading.StripMarkup = False,
) -> None:
    """Write the 14 CheXpert labels of each report, in the official labeler's columns."""
    from bench.scoring import open_predictions
    from leaderboards.render.formats import spreadsheet
    from metrics import LABELS, load_labeler
    from metrics.base.storage import write_text
    from metrics.readers.reading import Reading, read_alone

    how = Reading(column, id_column=id_column, strip_markup=strip_markup)
    table, how = open_predictions(file, how)
    texts, source = read_alone(table, how, say)
    if out.exists() and out.samefile(table.path):
        raise InputError(f"--out {out} would overwrite the reports")
    labels = load_labeler(labeler).label(texts).tolist()
    rows = (
        [text, *(None if math.isnan(value) else value for value in values)]
        for text, values in zip(texts, labels, strict=True)
    )
    write_text(out, spreadsheet([["Reports", *LABELS], *rows]))
    say(f"wrote the labels of {len(labels):,} reports, from {source.place}, to {out}")
