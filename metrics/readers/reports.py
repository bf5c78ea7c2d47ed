"""The reports of one file, read on their own. `pairing` reads two sides against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from metrics.base.errors import InputError
from metrics.readers.columns import choose_column
from metrics.readers.matching import id_faults
from metrics.readers.names import IDS, Side
from metrics.readers.rows import read_id, read_report, read_rows
from metrics.readers.table import read_table, split_names

__all__ = ["Reports", "read_id", "read_report", "read_reports", "read_rows"]


@dataclass(frozen=True)
class Reports:
    path: Path
    texts: list[str]
    ids: list[str] | None
    """None if the file has only an order."""

    def aligned(self, ids: Sequence[str]) -> list[str]:
        """The texts in the order of `ids`: by id where there are ids, else row for row."""
        if self.ids is None:
            extra = self.texts[len(ids) :]
            if len(self.texts) < len(ids) or any(text.strip() for text in extra):
                raise InputError(
                    f"{self.path} has {len(self.texts)} reports for {len(ids)} references, "
                    "and without ids on both sides they must match row for row"
                )
            return self.texts[: len(ids)]
        if faults := id_faults(self.ids, ids):
            raise InputError(f"{self.path}: ids differ from the references': {faults}")
        by_name = dict(zip(self.ids, self.texts, strict=True))
        return [by_name[name] for name in ids]


def read_reports(
    path: Path, side: Side = "prediction", column: str | None = None, id_column: str | None = None
) -> Reports:
    """Read CSV, TSV, Excel, JSON, JSON Lines, or any other file as one report to a line.

    `column` may join several with "+", as in "findings+impression".
    """
    wanted = split_names(id_column)
    table = read_table(path, [*split_names(column), *wanted])
    texts = table.texts(choose_column(table, side, column).columns)
    if wanted and set(wanted) <= set(table.names):
        return Reports(path, texts, table.ids("+".join(wanted)))
    if wanted and len(table.names) > 1:
        raise table.lacks(id_column)
    key = next((name for name in IDS if name in table.names), None)
    return Reports(path, texts, table.ids(key) if key else None)
