"""A dataset's own CSV tables."""

from collections.abc import Sequence
from pathlib import Path

from metrics.base.errors import InputError, first_few
from metrics.base.files import read_text
from metrics.readers.delimited import read_delimited


def read_columns(path: Path, columns: Sequence[str]) -> list[list[str]]:
    """Each row's cells under `columns`, which are spelt as `column_key` spells them."""
    text = read_text(path)
    try:
        rows = read_delimited(text, path, columns, needs_header=True)
        return [[row[column].strip() for column in columns] for _, row in rows]
    except KeyError as error:
        raise InputError(f"{path} has no {first_few(error.args)} column") from None
