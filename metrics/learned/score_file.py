"""Anyone's per-study scores, from a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metrics.base.errors import InputError, first_few, unknown
from metrics.base.files import matching_files
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.core.metric import Metric, Pairs, Statistic, Unavailable, means_of
from metrics.learned.outside import (
    as_number,
    check_one_decimal_mark,
    numbers,
    outputs_for,
    split_names,
)
from metrics.readers.matching import look_up, loose_id
from metrics.readers.names import IDS, KNOWN, OWN, names_an_id, names_an_index
from metrics.readers.table import Table, read_rows

_REPORTS = (*OWN["prediction"], "report")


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
        self._ids = {key: list(map(loose_id, table.cells(key))) for key in keys}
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

        def quoting(report: int, rows: list[int]) -> list[int]:
            if self._column is None:
                return rows
            for text in (pairs.prose[report], pairs.predictions[report]):
                if own := [row for row in rows if self._reports[row] == " ".join(text.split())]:
                    return own
            return []

        file, sides = self.config.file, [pairs.ids, pairs.studies or pairs.ids]
        found = look_up(self._ids, self._values, sides, file, narrow=quoting)
        if absent := [name for name, own in zip(pairs.ids, found.values, strict=True) if not own]:
            lack = f"{file} has no score for {len(absent):,} of the {len(pairs):,} reports"
            if self._column is None:
                raise InputError(f"{lack}, with id {first_few(absent)}")
            # No error: a run's reports cannot be in the file before the run has written them.
            raise Unavailable(f"{lack}: no row has both their id and their {self._column}")
        names = [output.name for output in self.outputs]
        return means_of(names, np.array(list(map(min, found.values))))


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
