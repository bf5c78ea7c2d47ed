"""The CSV tables that come with a dataset, whose columns are fixed."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from metrics.base.errors import InputError, first_few
from metrics.base.files import read_text


def read_columns(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[list[str]]:
    """Each row's cells under `columns` and then `optional`, whose names are matched in any case.

    The file is read a row at a time, since CheXpert Plus has hundreds of megabytes of it.
    """
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True)
            header = [name.strip().lower() for name in next(reader, [])]
            if absent := [name for name in columns if name.lower() not in header]:
                raise InputError(
                    f"{path} has no {first_few(absent)} column; its first line must be the "
                    "comma-separated header that it was published with"
                )
            names = [name.lower() for name in (*columns, *optional)]
            if twice := [name for name in names if header.count(name) > 1]:
                raise InputError(f"{path} has the column {twice[0]!r} twice")
            places = [header.index(name) if name in header else -1 for name in names]
            for cells in filter(any, reader):
                if len(cells) != len(header):
                    if not "".join(cells).strip():
                        continue
                    raise csv.Error(f"{len(cells)} cells under {len(header)} columns")
                cells.append("")  # what a missing optional column reads
                yield [cells[place].strip() for place in places]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        read_text(path)  # which names the cause, and the line
        raise InputError(f"cannot read {path}: {error}") from error
