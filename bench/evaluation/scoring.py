"""Predictions and references from the command line, lined up for a `Scorer`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.datasets.registry import load_dataset, load_stored_dataset
from bench.progress import say
from bench.runs.folder import RunFolder
from metrics.base.errors import InputError
from metrics.base.settings import split_list
from metrics.readers.reports import Reports, read_reports
from metrics.scorer import EmptyReferences, Scorer


@dataclass(frozen=True)
class Request:
    references: Path | None
    dataset: str | None
    data: Path | None
    split: str
    protocol: str | None
    metrics: str
    labeler: str
    uncertain: int
    column: str | None
    reference_column: str | None
    id_column: str | None


def read_predictions(path: Path, column: str | None, id_column: str | None) -> Reports:
    """A file, or a run folder's predictions."""
    if not path.is_dir():
        return read_reports(path, "prediction", column, id_column)
    if not RunFolder(path).predictions.exists():
        raise InputError(f"{path} is not the folder of a finished run: it has no predictions.jsonl")
    return read_reports(RunFolder(path).predictions)


class Scoring:
    """The references that a request names; by default, those that `first` was made for."""

    def __init__(self, request: Request, first: Path) -> None:
        self.request, self.by_id = request, True
        name, data, references = request.dataset, request.data, request.references
        if references and (name or data):
            raise InputError("give --references or --dataset, not both")
        if not (families := split_list(request.metrics)):
            raise InputError("--metrics names no metric")
        options: dict[str, Any] = {
            "protocol": request.protocol,
            "metrics": families,
            "labeler": request.labeler,
            "uncertain": request.uncertain,
        }
        config = {}
        if first.is_dir() and not references and not name:
            config = RunFolder(first).read_config()
            name, data = config["dataset"], data or (config.get("data") and Path(config["data"]))
        if name or data:
            if config:
                options_used = config.get("dataset_options", {})
                dataset = load_stored_dataset(config["dataset"], data, options_used)
            else:
                dataset = load_dataset(name, data)
            self.scorer = dataset.scorer(request.split, **options)
            self.dataset = dataset.describe(request.split)
            return
        rows = self._references(references, first)
        self.by_id = rows.ids is not None
        ids = rows.unique_ids() if self.by_id else None
        try:
            self.scorer = Scorer(rows.texts, ids=ids, studies=rows.studies, **options)
        except EmptyReferences as error:
            raise InputError(f"{rows.path}: {error}") from error
        self.dataset = {"name": rows.path.name}

    def _references(self, file: Path | None, predictions: Path) -> Reports:
        request = self.request
        if file is None:  # some tools write both sides into one file
            own = read_predictions(predictions, request.column, request.id_column)
            if not (request.reference_column or own.has_references):
                raise InputError("give --references FILE, or --dataset NAME --data PATH")
        rows = read_reports(
            file or predictions, "reference", request.reference_column, request.id_column
        )
        _warn(rows)
        return rows.without_trailing_blanks()

    def predictions(self, path: Path) -> list[str]:
        rows = read_predictions(path, self.request.column, self.request.id_column)
        texts = rows.aligned(self.scorer.ids, self.by_id)
        _warn(rows)
        if (rows.ids is None) == self.by_id:
            say(
                f"note: only one side has ids, so {rows.path} is matched to the references by order"
            )
        if empty := sum(not text.strip() for text in texts):
            say(f"warning: {empty} of the predictions in {rows.path} are empty, and scored as such")
        return texts


def _warn(rows: Reports) -> None:
    if rows.skipped_impression:
        say(f"note: only the findings in {rows.path} are read; see --column in --help to add more")
