"""A split's studies, divided among the calls of `generate`, and the calls that are finished."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bench.datasets.inputs import inputs_digest
from bench.progress import warn
from methods.interface import Prediction, Studies
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.storage import digest, write_text
from metrics.base.typed import convert


def chunks(studies: Studies, size: int | None) -> list[list[int]]:
    """The rows of each call. One study's report is the next one's prior, so a patient's studies
    go into separate calls, the earliest first."""
    rounds = defaultdict(list)
    for row in range(len(studies)):
        prior = studies.context[row].prior if studies.context else None
        rounds[prior.number if prior else 0].append(row)
    step = size or len(studies)
    return [
        rows[start : start + step]
        for _, rows in sorted(rounds.items())
        for start in range(0, len(rows), step)
    ]


class FinishedChunks:
    """A file for each call, named by its studies, in a folder that belongs to one model."""

    def __init__(self, folder: Path, studies: Studies) -> None:
        self.folder, self._studies = folder, inputs_digest(studies)

    def read(self, rows: Sequence[int]) -> list[Prediction] | None:
        if not (file := self._file(rows)).exists():
            return None
        try:
            stored = convert(read_json(file), list[Prediction], f"{file} is damaged")
        except InputError as error:
            warn(f"{error}; generating those reports again")
            return None
        return stored if len(stored) == len(rows) else None

    def write(self, rows: Sequence[int], predictions: Sequence[Prediction]) -> None:
        write_text(self._file(rows), json.dumps(list(map(asdict, predictions)), default=_plain))

    def _file(self, rows: Sequence[int]) -> Path:
        return self.folder / f"{digest(self._studies, rows)[:16]}.json"


def _plain(value: object) -> object:
    """A plug-in's evidence may hold NumPy's or torch's numbers."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
