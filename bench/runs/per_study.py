"""The file of each study's scores."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leaderboards.render.formats import spreadsheet
from metrics.base.files import read_text
from metrics.base.storage import write_text
from metrics.per_study import Columns, per_study
from metrics.scorer import Scorer


def write_per_study(path: Path, scorer: Scorer, reports: Sequence[str], add: bool = False) -> None:
    """With `add`, the file is of the same reports, and keeps the columns that only it has."""
    columns = per_study(scorer, reports)
    if add and path.exists():
        with suppress(ValueError, KeyError, TypeError, csv.Error):  # edited, so it is replaced
            columns |= _other_columns(path, columns)
    write_text(path, spreadsheet([list(columns), *zip(*columns.values(), strict=True)]))


def _other_columns(path: Path, columns: Columns) -> Columns:
    reader = csv.DictReader(io.StringIO(read_text(path), newline=""))
    by_id = {row["id"].removeprefix("'"): row for row in reader}
    rows = [by_id[str(study).removeprefix("'")] for study in columns["id"]]
    return {
        name: [float(row[name]) if row[name] else None for row in rows]
        for name in reader.fieldnames or ()
        if name not in columns
    }
