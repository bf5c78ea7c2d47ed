"""The CSV tables that come with a dataset, whose columns are fixed."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from metrics.base.errors import InputError, first_few
from metrics.base.files import read_text


def read_columns(path: Path, columns: Sequence[str]) -> list[list[str]]:
    """Each row's cells under `columns`, whose names are matched in any case."""
    reader = csv.reader(io.StringIO(read_text(path), newline=""), strict=True)
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        if absent := [name for name in columns if name.lower() not in header]:
            raise InputError(
                f"{path} has no {first_few(absent)} column; its first line must be the "
                "comma-separated header that it was published with"
            )
        places, rows = [header.index(name.lower()) for name in columns], []
        for cells in filter(any, reader):
            if len(cells) != len(header):
                raise csv.Error(f"{len(cells)} cells under {len(header)} columns")
            rows.append([cells[place].strip() for place in places])
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    return rows
