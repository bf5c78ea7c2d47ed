"""The files of one run, or of one of its evaluations, and what the JSON files among them hold."""

import csv
import io
import json
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from bench import migrate
from bench.datasets.dataset import Dataset
from bench.datasets.registry import load_stored_dataset
from bench.runs.folds import divided
from bench.runs.predict import request_of
from bench.runs.search import EVALUATIONS
from leaderboards.record import FILE_NAME, FORMAT_VERSION, Record, TrainedOn, Validation
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_text
from metrics.base.storage import convert, digest, write_json, write_text
from metrics.clinical.labels import LABELS
from metrics.core.metric import Floats
from metrics.core.prose import Tokenised
from metrics.readers.reports import read_reports

CARD = "card.json"


@dataclass(frozen=True, kw_only=True)
class DataSource:
    """`data.json`: where the studies came from that a folder's predictions are for."""

    format_version: int = FORMAT_VERSION
    dataset: str
    dataset_options: dict[str, Any]
    synthetic: bool = False
    data: str | None = None
    split: str = "test"
    unsplit_is_test: bool = False
    folds: int | None = None
    fold: int | None = None
    """These two are as in a record's `dataset`."""

    def is_at(self, data: Path | str | None) -> bool:
        return _absolute(data) == _absolute(self.data)

    def load(self, data: Path | None = None) -> Dataset:
        """The dataset again; from `data`, if it has moved."""
        path = data or (Path(self.data) if self.data else None)
        options, whole = self.dataset_options, self.unsplit_is_test
        dataset = load_stored_dataset(self.dataset, path, options, unsplit_is_test=whole)
        return divided(dataset, self.folds, self.fold)


def source_of(dataset: Dataset, data: Path | None) -> DataSource:
    facts = dataset.describe()
    return DataSource(
        dataset=dataset.name,
        dataset_options=dataset.options,
        synthetic=dataset.synthetic,
        data=_absolute(data),
        unsplit_is_test=dataset.is_test_alone,
        folds=facts.get("folds"),
        fold=facts.get("fold"),
    )


def _absolute(data: Path | str | None) -> str | None:
    return None if data is None else str(Path(data).expanduser().resolve())


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a model is made."""

    format_version: int = FORMAT_VERSION
    method: str
    code: str | None
    """The digest of a plug-in's source."""
    seed: int
    preset: str | None
    config: dict[str, Any]
    inputs: tuple[str, ...]
    """What the method is given of each study."""
    labeler: str
    """The one that labels its training reports."""
    views: int
    image_side: int
    image_version: int
    """How image files were decoded, which new images must be too."""
    test_images: str | None
    """A digest of the test split's inputs, by which the run knows it wherever it lies."""
    lean: bool = False
    """Whether the training images were neither read nor counted in the run's identity."""


@dataclass(frozen=True, kw_only=True)
class RunConfig(Recipe, DataSource):
    """`config.json`: what is trained, and on what."""


@dataclass(frozen=True, kw_only=True)
class Card(Recipe):
    """`model/card.json`: all that is known of a trained model. It is the last file of training."""

    method_version: int
    experiment: str
    overrides: dict[str, Any]
    trained_on: TrainedOn
    training: str | None
    """The run's identity without its decoding settings."""
    files: dict[str, str]
    """The digest of each file that the method saved."""
    details: dict[str, Any]
    hardware: dict[str, Any]
    weights: dict[str, str]
    """The revisions of the hub models that training started from."""


def shareable(value: Any) -> Any:
    """A card as JSON, with each path of this machine cut down to its last part."""
    if isinstance(value, dict):
        own = {key: each if key == "files" else shareable(each) for key, each in value.items()}
        return own | ({"command": ""} if isinstance(value.get("command"), str) else {})
    if isinstance(value, list | tuple):
        return [shareable(each) for each in value]
    if isinstance(value, str) and (value.startswith(("/", "~/")) or Path(value).is_absolute()):
        return Path(value).name if len(Path(value).parts) > 2 else value
    if isinstance(value, str) and os.path.exists(value):  # noqa: PTH110 (any text)
        return Path(value).name or value
    return value


@dataclass(frozen=True)
class RunState:
    """`state.json`: what the finished stages left for the record."""

    format_version: int = FORMAT_VERSION
    validation: Validation | None = None
    cache_seconds: float = 0.0
    train_seconds: float = 0.0
    generate_seconds: float = 0.0


def folder_name(*parts: object) -> str:
    """A name that is safe on any file system, whatever a method is called."""
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(part))[:60] for part in parts)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.source = path / "data.json"
        self.state_file = path / "state.json"
        self.log = path / "log.jsonl"
        self.scratch = path / "checkpoint"
        self.tensorboard = path / "tensorboard"
        self.model = path / "model"
        self.quotes = path / "quoted-reports.json"
        self.unfinished = path / "unfinished-predictions"
        self.predictions = path / "predictions.jsonl"
        self.probabilities = path / "probabilities.jsonl"
        self.answers = path / "raw-answers.jsonl"
        self.result = path / FILE_NAME
        self.per_study = path / "per-study.csv"
        self.validation_predictions = path / "validation-predictions.jsonl"
        self.validation_result = path / "validation.json"
        self.evaluations = path / EVALUATIONS
        self.error = path / "error.txt"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """For whatever writes to the folder, which is first brought to this release's format."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            busy = f"another process is working on {self.path}"
            raise InputError(f"{busy}; repeat the command when it has ended") from None
        with lock:
            for leftover in self.path.rglob(".*.partial"):  # of a process that was killed
                leftover.unlink()
            migrate.upgrade(self.path, shareable)
            yield

    def record(self, split: str = "test") -> Record | None:
        """The record of the folder's predictions, or with "val" of a run's validation reports."""
        file = self.validation_result if split == "val" else self.result
        return migrate.read_record(file) if file.exists() else None

    def evaluation(self, *parts: object) -> "RunFolder":
        return RunFolder(self.evaluations / folder_name(*parts))

    def scored_as(self, signature: str) -> "RunFolder":
        """Where the run's test scores with this signature belong. The first scores that a run gets
        stay beside its model, and those with another signature never replace them."""
        record = self.record()
        if record is None or record.signature == signature:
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
        return migrate.read(self.config, RunConfig)

    def read_source(self) -> DataSource:
        if self.source.is_file():
            return migrate.read(self.source, DataSource)
        return self.read_config()

    def state(self) -> RunState:
        return migrate.read(self.state_file, RunState) if self.state_file.exists() else RunState()

    def update_state(self, **values: Any) -> None:
        write_json(self.state_file, asdict(replace(self.state(), **values)))

    def forget_model(self) -> None:
        """Before training again. The predictions go too, since they were that model's."""
        own = (self.predictions, self.probabilities, self.answers, self.per_study, self.quotes)
        for file in (self.model / CARD, *own, self.validation_predictions, self.validation_result):
            file.unlink(missing_ok=True)
        for folder in (self.model, self.unfinished, self.evaluations):
            remove(folder)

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

    def write_predictions(self, ids: Sequence[str], predictions: Sequence[Prediction]) -> None:
        pairs = list(zip(ids, predictions, strict=True))
        if all(prediction.probabilities for prediction in predictions):
            _write_lines(
                self.probabilities, ({"id": i, **(p.probabilities or {})} for i, p in pairs)
            )
        answers = [
            {"id": i, "answer": (p.evidence or {}).get("raw_answer"), **request_of(p)}
            for i, p in pairs
        ]
        if all(isinstance(row["answer"], str) for row in answers):
            _write_lines(self.answers, answers)
        _write_lines(self.predictions, ({"id": i, "report": p.report} for i, p in pairs))
        remove(self.unfinished)

    def write_validation_predictions(self, ids: Sequence[str], reports: Sequence[str]) -> None:
        pairs = zip(ids, reports, strict=True)
        _write_lines(self.validation_predictions, ({"id": i, "report": r} for i, r in pairs))
        remove(self.unfinished)

    def copy_predictions(self, other: "RunFolder") -> None:
        for file in (other.probabilities, other.answers, other.predictions):
            if file.exists():
                write_text(self.path / file.name, read_text(file))

    def read_predictions(self, ids: Sequence[str], file: Path | None = None) -> list[str]:
        reports = read_reports(file or self.predictions).aligned(ids)
        return Tokenised(reports) if self.restores_prose() else reports

    def read_per_study(self, ids: Sequence[str]) -> dict[str, list[float | None]]:
        """The columns of numbers that scoring wrote, if it has."""
        text = read_text(self.per_study) if self.per_study.exists() else "id"
        try:
            reader = csv.DictReader(io.StringIO(text, newline=""))
            # An apostrophe guards an id that a spreadsheet would take for a formula.
            rows = {row["id"].removeprefix("'"): row for row in reader}
            return {
                name: [_number(rows[study.removeprefix("'")][name]) for study in ids]
                for name in reader.fieldnames or ()
                if name != "id"
            }
        except (AttributeError, KeyError, ValueError, csv.Error) as error:
            raise InputError(
                f"{self.per_study} is not as scoring wrote it; delete it, or score the row again"
            ) from error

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


def _number(cell: str | None) -> float | None:
    return float(cell) if cell else None


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def _write_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(row, default=float) + "\n" for row in rows))


def _read_lines(path: Path) -> list[Any]:
    return [parse_json(line, path, n) for n, line in enumerate(read_text(path).splitlines(), 1)]
