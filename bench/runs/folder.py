"""The files of one run."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from leaderboards.record import FILE_NAME, Record, check_version, read_record
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_json, read_text
from metrics.base.storage import write_json, write_text
from metrics.clinical.labels import LABELS
from metrics.core.statistic import Floats

FORMAT_VERSION = 1
_WARNING = (
    "The saved model in this folder holds training reports, or text taken from them.\n"
    "Share it only where that dataset's licence allows; MIMIC-CXR's does not.\n"
    "result.json holds no report text.\n"
)


def folder_name(*parts: object) -> str:
    """A name that is safe on any file system, whatever a method is called."""
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(part))[:60] for part in parts)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.log = path / "log.jsonl"
        self.predictions = path / "predictions.jsonl"
        self.probabilities = path / "probabilities.jsonl"
        self.result = path / FILE_NAME
        self.error = path / "error.txt"
        self.scratch = path / "checkpoint"
        self._state = path / "state.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another process is working on {self.path}") from None
        with lock:
            for leftover in self.path.rglob(".*.partial"):  # of a process that was killed
                leftover.unlink()
            yield

    def record(self) -> Record | None:
        return read_record(self.result) if self.result.exists() else None

    def copy_training(self, other: "RunFolder") -> None:
        """Take the model that `other` trained, and nothing that it generated."""
        own = (self.config, self.predictions, self.probabilities, self.result, self.error)
        skipped = [".*", self._state.name, self.scratch.name, *(path.name for path in own)]
        ignore = shutil.ignore_patterns(*skipped)
        shutil.copytree(other.path, self.path, ignore=ignore, dirs_exist_ok=True)
        self.update_state(**other.state())

    def read_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}")
        content = read_json(self.config)
        check_version(content, self.config, FORMAT_VERSION)
        for key, kind in (("method", str), ("dataset", str), ("views", int), ("config", dict)):
            if not isinstance(content.get(key), kind):
                raise InputError(f"{self.config} is damaged: it has no {key}")
        return content

    def state(self) -> dict[str, Any]:
        """What the finished stages left for the result record."""
        return read_json(self._state) if self._state.exists() else {}

    def update_state(self, **values: Any) -> None:
        write_json(self._state, self.state() | values)

    def write_log(self, history: Iterable[Mapping[str, Any]]) -> None:
        _write_lines(self.log, history)

    def history(self) -> list[dict[str, float]]:
        return _read_lines(self.log) if self.log.exists() else []

    def mark_reports(self) -> None:
        write_text(self.path / "HOLDS_TRAINING_REPORTS.txt", _WARNING)

    def write_predictions(self, ids: Sequence[str], predictions: Sequence[Prediction]) -> None:
        pairs = list(zip(ids, predictions, strict=True))
        if all(prediction.probabilities for prediction in predictions):
            _write_lines(
                self.probabilities, ({"id": i, **(p.probabilities or {})} for i, p in pairs)
            )
        _write_lines(self.predictions, ({"id": i, "report": p.report} for i, p in pairs))

    def read_probabilities(self, ids: Sequence[str]) -> Floats | None:
        if not self.probabilities.exists():
            return None
        try:
            rows = {row["id"]: row for row in _read_lines(self.probabilities)}
            return np.array([[rows[i][label] for label in LABELS] for i in ids], dtype=np.float64)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.probabilities} lacks a study or a label: {error}") from error


def _write_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(row, default=float) + "\n" for row in rows))


def _read_lines(path: Path) -> list[Any]:
    return [parse_json(line, path, n) for n, line in enumerate(read_text(path).splitlines(), 1)]
