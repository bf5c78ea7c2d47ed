"""Anyone's per-study scores, from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metrics.base.errors import InputError, first_few, unknown
from metrics.base.files import matching_files
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.core.metric import Metric, Unavailable
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic, means_of
from metrics.learned.outside import (
    as_number,
    check_one_decimal_mark,
    numbers,
    outputs_for,
    split_names,
)
from metrics.readers.keys import SPELLINGS
from metrics.readers.names import IDS, KNOWN, OWN, names_an_id, names_an_index
from metrics.readers.rows import read_rows
from metrics.readers.table import Table

_AS_NUMBERS = SPELLINGS["ignoring case, leading zeros and decimal points"]
_REPORTS = (*OWN["prediction"], "report")
Found = list[set[tuple[float, ...]]]


@dataclass(frozen=True)
class ScoreFileConfig(Config):
    file: str = setting("", "A table with ids and scores. A * in its name reads several files.")
    scores: str = setting("", "The columns to take, as a+b. Default: all that hold numbers.")
    lower: str = setting("", "Those of which less is better, as a+b.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {}  # systems with a file each share a column; `source` tells when a file changes


class ScoreFile(Metric):
    """A row belongs to the system whose report it quotes. A file that quotes none can be of one
    system only, so it is refused wherever there are several."""

    Config, argument = ScoreFileConfig, "file"
    shuffles = 0
    reads_raw_text = False

    def __init__(self, config: ScoreFileConfig) -> None:
        super().__init__(config)
        if not config.file:
            raise InputError("the metric file needs a table of scores, as in file:SCORES.csv")
        wanted = split_names(config.scores)
        rows = [
            (f"{path}, {place}", row)
            for path in matching_files(Path(config.file))
            for place, row in read_rows(path, {*KNOWN, *wanted}, needs_header=True)
        ]
        if not rows:
            raise InputError(f"{config.file} holds no scores")
        table = Table(Path(config.file), rows)
        keys = [name for name in table.names if name in IDS or names_an_id(name)]
        keys = [name for name in keys if name not in wanted]
        if not keys:
            raise InputError(f"{config.file} has no column of ids; call it id")
        self._ids = {key: [_AS_NUMBERS(cell.lower()) for cell in table.cells(key)] for key in keys}
        self._column = next((name for name in _REPORTS if name in table.names), None)
        reports = table.cells(self._column) if self._column else [""] * len(rows)
        self._reports = [" ".join(report.split()) for report in reports]
        names = _score_columns(table, wanted, [*keys, *_REPORTS])
        places = [place for place, _ in rows]
        columns = [numbers([row.get(name) for _, row in rows], places, name) for name in names]
        check_one_decimal_mark([row.get(name) for _, row in rows for name in names], config.file)
        self._values = list(zip(*columns, strict=True))
        self.outputs = outputs_for(names, config.lower)
        self.source = digest(self._ids, self._reports, self._values, config.lower)
        self._system: list[str] | None = None

    def check_several_systems(self) -> None:
        if self._column is None:
            raise InputError(
                f"{self.config.file} does not say whose scores it holds, and several systems are "
                "being scored; add a column called prediction, with the report that each row scored"
            )

    def statistic(self, pairs: Pairs) -> Statistic:
        if self._system not in (None, pairs.predictions):
            self.check_several_systems()
        self._system = pairs.predictions
        sides = [pairs.ids, pairs.studies or pairs.ids]
        tried = [self._find(key, ids, pairs) for key in self._ids for ids in sides]
        best = max(tried, key=lambda found: (sum(map(bool, found)), -sum(map(len, found))))
        file = self.config.file
        if absent := [name for name, rows in zip(pairs.ids, best, strict=True) if not rows]:
            lack = f"{file} has no score for {len(absent):,} of the {len(pairs):,} reports"
            if self._column is None:
                raise InputError(f"{lack}, with id {first_few(absent)}")
            # No error: a run's reports cannot be in the file before the run has written them.
            raise Unavailable(f"{lack}: no row has both their id and their {self._column}")
        if twice := [name for name, rows in zip(pairs.ids, best, strict=True) if len(rows) > 1]:
            raise InputError(f"{file} has rows that disagree, with id {first_few(twice)}")
        if any(found != best and all(len(rows) == 1 for rows in found) for found in tried):
            raise InputError(f"{file} has two columns of ids that disagree; remove one of them")
        names = [output.name for output in self.outputs]
        return means_of(names, np.array([min(rows) for rows in best]))

    def _find(self, key: str, ids: Sequence[str], pairs: Pairs) -> Found:
        known: dict[tuple[str, str], set[tuple[float, ...]]] = {}
        for name, report, values in zip(self._ids[key], self._reports, self._values, strict=True):
            known.setdefault((name, report), set()).add(values)
        found = []
        for name, *forms in zip(ids, pairs.prose, pairs.predictions, strict=True):
            quoted = [" ".join(text.split()) for text in forms] if self._column else [""]
            rows = (known.get((_AS_NUMBERS(str(name).lower()), text)) for text in quoted)
            found.append(next(filter(None, rows), set()))
        return found


def _score_columns(table: Table, wanted: list[str], others: list[str]) -> list[str]:
    for name in wanted:
        if name not in table.names:
            raise unknown(f"column of {table.path}", name, table.names)
    # One number is enough, so that a column with gaps is refused and not passed over.
    names = wanted or [
        name
        for name in table.names
        if name not in others and not names_an_index(name) and not table.is_text(name)
        if any(as_number(row.get(name)) is not None for _, row in table.rows)
    ]
    if not names:
        raise InputError(f"{table.path} has no column of numbers among {first_few(table.names, 8)}")
    return names
