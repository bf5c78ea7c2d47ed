"""`bench export`."""

import csv
import io
import json
from pathlib import Path
from typing import Annotated

import typer

from bench.progress import say
from metrics.base.errors import InputError


def export(
    run: Annotated[Path, typer.Argument(help="A run folder, or one of its evaluations.")],
    file: Annotated[Path, typer.Argument(help="A new .csv or .jsonl file.")],
) -> None:
    """Write a run's reports as ordinary prose, for other tools to score."""
    from bench.runs.folder import RunFolder
    from metrics.base.storage import write_text
    from metrics.core.prose import restore_prose
    from metrics.readers.table import read_table

    if not (predictions := RunFolder(run).predictions).is_file():
        raise InputError(f"{run} is not the folder of a finished run: it has no {predictions.name}")
    if file.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"the file's name must end in .csv or .jsonl, and {file.name} does not")
    if file.exists():
        raise InputError(f"{file} exists already; delete it, or choose another name")
    table, text = read_table(predictions), io.StringIO()
    rows = list(zip(table.ids("id"), map(restore_prose, table.texts(["report"])), strict=True))
    if file.suffix.lower() == ".csv":
        # A space keeps a spreadsheet from running a cell as a formula, and changes no score.
        cells = [[f" {c}" if c.startswith(tuple("=+-@")) else c for c in row] for row in rows]
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([("id", "prediction"), *cells])
    else:
        text.writelines(json.dumps({"id": i, "prediction": report}) + "\n" for i, report in rows)
    write_text(file, text.getvalue())
    say(f"wrote {len(rows):,} reports to {file}")
