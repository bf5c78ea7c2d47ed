"""The files of one run, or of one of its evaluations."""

import json
import math
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from bench.runs.stored import FORMAT_VERSION, DataSource, RunConfig, RunState
from leaderboards.outdated import is_outdated
from leaderboards.record import FILE_NAME, Record, read_record
from leaderboards.search import EVALUATIONS
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_json, read_text
from metrics.base.storage import digest, file_digest, write_json, write_text
from metrics.base.typed import convert, read_stored
from metrics.clinical.labels import LABELS
from metrics.core.prose import Tokenised
from metrics.core.signature import matches
from metrics.core.statistic import Floats
from metrics.readers.reports import read_reports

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
        self.source = path / "data.json"
        self.log = path / "log.jsonl"
        self.predictions = path / "predictions.jsonl"
        self.probabilities = path / "probabilities.jsonl"
        self.answers = path / "raw-answers.jsonl"
        self.unfinished = path / "unfinished-predictions"
        self.result = path / FILE_NAME
        self.per_study = path / "per-study.csv"
        self.validation_predictions = path / "validation-predictions.jsonl"
        self.validation_result = path / "validation.json"
        self.error = path / "error.txt"
        self.scratch = path / "checkpoint"
        self.evaluations = path / EVALUATIONS
        self.tensorboard = path / "tensorboard"
        self.training_images = path / "training-images.safetensors"
        self.state_file = path / "state.json"
        self._warning = path / "HOLDS_TRAINING_REPORTS.txt"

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

    def evaluation(self, *parts: object) -> "RunFolder":
        return RunFolder(self.evaluations / folder_name(*parts))

    def scored_as(self, signature: str) -> "RunFolder":
        """Where the run's test scores with this signature belong. The first scores that a run gets
        stay beside its model, and those with another signature never replace them."""
        record = self.record()
        if record is None or matches(record.signature, signature):
            return self
        return self.evaluation("rescored", digest(signature)[:10])

    def fold_folders(self) -> list["RunFolder"]:
        """Those that a cross-validation's own folder pools; none for any other folder."""
        record = self.record() if self.source.is_file() else None
        parent = self.path.resolve().parent
        parent = parent.parent.parent if parent.name == EVALUATIONS else parent
        return [RunFolder(parent / run.folder) for run in (record and record.fold_runs) or ()]

    def read_config(self) -> RunConfig:
        if folds := self.fold_folders():
            raise InputError(
                f"{self.path} pools {len(folds)} folds, and has no model of its own; "
                f"name the folder of one fold, such as {folds[0].path}"
            )
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}")
        return read_stored(self.config, RunConfig, FORMAT_VERSION)

    def read_source(self) -> DataSource:
        if self.source.is_file():
            return read_stored(self.source, DataSource, FORMAT_VERSION)
        return self.read_config()

    def state(self) -> RunState:
        if not self.state_file.exists():
            return RunState()
        state = convert(read_json(self.state_file), RunState, f"{self.state_file} is damaged")
        return replace(state, trained=True) if state.details is not None else state

    def update_state(self, **values: Any) -> None:
        write_json(self.state_file, asdict(replace(self.state(), **values)))

    def is_outdated(self, settings: Mapping[str, Any]) -> bool:
        try:
            state = self.state()
        except InputError:  # which is named where the state is needed
            return False
        return is_outdated(settings, state.hardware, state.details or {})

    def model_files(self) -> dict[str, str]:
        """The digest of each file that the method saved."""
        ours = {value for value in vars(self).values() if value != self.path}
        tops = [p for p in self.path.iterdir() if p not in ours and not p.name.startswith(".")]
        files = [file for top in tops for file in (top, *top.rglob("*")) if file.is_file()]
        return {file.relative_to(self.path).as_posix(): file_digest(file) for file in files}

    def check_model(self) -> None:
        """Raise unless the saved model's files are as training left them."""
        for name, expected in self.state().files.items():
            if not (file := self.path / name).is_file():
                raise InputError(f"{file} is missing")
            if file_digest(file) != expected:
                raise InputError(f"{file} is damaged: it is not what training saved")

    def copy_training(self, other: "RunFolder", trained: bool = True) -> None:
        """Take the model that `other` trained, and nothing that it generated. Without `trained`,
        the model is not finished yet."""
        own = (self.config, self.predictions, self.probabilities, self.result, self.error)
        scored = (self.per_study, self.validation_predictions, self.validation_result)
        skipped = {
            p.name
            for p in (
                *own,
                *scored,
                self.state_file,
                self.scratch,
                self.answers,
                self.unfinished,
                self.evaluations,
                self.tensorboard,
            )
        }

        def ignore(folder: str, names: list[str]) -> list[str]:
            at_top = Path(folder) == other.path
            return [name for name in names if at_top and (name in skipped or name[0] == ".")]

        shutil.copytree(other.path, self.path, ignore=ignore, dirs_exist_ok=True)
        write_json(
            self.state_file, asdict(replace(other.state(), trained=trained, validation=None))
        )

    def forget_predictions(self) -> None:
        """Before training again: they were another model's."""
        self.predictions.unlink(missing_ok=True)
        self.probabilities.unlink(missing_ok=True)
        self.answers.unlink(missing_ok=True)
        self._forget_chunks()
        for file in (self.per_study, self.validation_predictions, self.validation_result):
            file.unlink(missing_ok=True)
        if self.evaluations.exists():
            shutil.rmtree(self.evaluations)

    def write_log(self, history: Iterable[Mapping[str, Any]]) -> None:
        _write_lines(self.log, history)

    def read_log(self) -> list[dict[str, Any]]:
        entries = _read_lines(self.log) if self.log.exists() else []
        return convert(entries, list[dict[str, Any]], f"{self.log} is damaged")

    def history(self) -> list[dict[str, float]]:
        """Each epoch's finite numbers; whatever else a plug-in logged stays in the log."""
        return [
            {k: v for k, v in entry.items() if type(v) in (int, float) and math.isfinite(v)}
            for entry in self.read_log()
        ]

    def mark_reports(self) -> None:
        write_text(self._warning, _WARNING)

    def write_predictions(self, ids: Sequence[str], predictions: Sequence[Prediction]) -> None:
        pairs = list(zip(ids, predictions, strict=True))
        if all(prediction.probabilities for prediction in predictions):
            _write_lines(
                self.probabilities, ({"id": i, **(p.probabilities or {})} for i, p in pairs)
            )
        answers = [(i, (p.evidence or {}).get("raw_answer")) for i, p in pairs]
        if all(isinstance(answer, str) for _, answer in answers):
            _write_lines(self.answers, ({"id": i, "answer": answer} for i, answer in answers))
        _write_lines(self.predictions, ({"id": i, "report": p.report} for i, p in pairs))
        self._forget_chunks()

    def write_validation_predictions(self, ids: Sequence[str], reports: Sequence[str]) -> None:
        pairs = zip(ids, reports, strict=True)
        _write_lines(self.validation_predictions, ({"id": i, "report": r} for i, r in pairs))
        self._forget_chunks()

    def _forget_chunks(self) -> None:
        if self.unfinished.exists():
            shutil.rmtree(self.unfinished)

    def copy_predictions(self, other: "RunFolder") -> None:
        if other.probabilities.exists():
            write_text(self.probabilities, read_text(other.probabilities))
        if other.answers.exists():
            write_text(self.answers, read_text(other.answers))
        write_text(self.predictions, read_text(other.predictions))

    def read_predictions(self, ids: Sequence[str], file: Path | None = None) -> list[str]:
        reports = read_reports(file or self.predictions).aligned(ids)
        return Tokenised(reports) if self.restores_prose() else reports

    def restores_prose(self) -> bool:
        """True for what our methods wrote, and for a saved row that was scored so."""
        if self.config.exists() or self.source.exists():
            return True
        record = self.record()
        return record is not None and (record.prose_restored or record.preset is not None)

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
