"""Predictions and references from the command line, lined up for a `Scorer`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.datasets.registry import load_dataset
from bench.progress import say
from bench.runs.folder import RunFolder
from bench.runs.folds import divided
from bench.runs.score import ScoringOptions
from leaderboards.pretraining import corpus_of
from leaderboards.record import DatasetInfo
from leaderboards.rows import Row, dataset_title
from leaderboards.tables.marks import advantage_notes
from metrics.base.errors import InputError
from metrics.core.prose import Tokenised
from metrics.core.signature import parts
from metrics.readers.pairing import Account, read_predictions
from metrics.readers.reading import Reading
from metrics.readers.references import (
    References,
    dataset_references,
    read_own_references,
    read_references,
)
from metrics.readers.table import Table
from metrics.references import EmptyReferences
from metrics.registry import DEFAULT
from metrics.scorer import Scorer


@dataclass(frozen=True)
class Request:
    references: Path | None
    dataset: str | None
    data: Path | None
    split: str
    scoring: ScoringOptions
    reading: Reading
    restore_prose: bool = False


def open_predictions(path: Path, reading: Reading, split: str = "test") -> tuple[Table, Reading]:
    """A file or a run folder's predictions, and those of the options that apply to it."""
    if not path.is_dir():
        return reading.table(path, split), reading
    if not RunFolder(path).predictions.exists():
        raise InputError(f"{path} is not the folder of a finished run: it has no predictions.jsonl")
    reading = replace(reading, column="report", id_column=None)
    return reading.table(RunFolder(path).predictions), reading


def _columns(table: Table) -> dict[str, list[Any]]:
    """What a file of references can be sliced by."""
    rows = table.without_trailing_blanks().rows
    return {name: [row.get(name) for _, row in rows] for name in table.names}


class Scoring:
    """The references that a request names; by default, those that `first` was made for."""

    def __init__(self, request: Request, first: Path) -> None:
        self.request = request
        self._accounts: dict[Path, Account] = {}
        self._restored: list[str] = []
        self._both_sides: dict[Path, Table] = {}
        self._columns: Mapping[str, Sequence[Any]] = {}
        name, data, references = request.dataset, request.data, request.references
        if references and (name or data):
            raise InputError("give --references or --dataset, not both")
        options = request.scoring.for_run(RunFolder(first)).arguments()
        is_own = first.is_dir() and not references and not name
        if is_own or name or data:
            split_name = request.split
            if is_own:
                source = RunFolder(first).read_source()
                dataset = source.load(data)
                split_name = source.split if split_name == "test" else split_name
            else:
                dataset = load_dataset(name, data)
                if record := RunFolder(first).record():
                    dataset = divided(dataset, record.dataset.folds, record.dataset.fold)
            self.scorer = dataset.scorer(
                split_name, attributes=dataset.split(split_name).attributes, **options
            )
            self.dataset = dataset.describe(split_name)
            split, title = dataset.split(split_name), f"the {split_name} split of {dataset.name}"
            self.references = dataset_references(title, split.reports, split.ids, split.study_ids)
            return
        self.references = rows = self._references(references, first)
        try:
            self.scorer = Scorer(
                rows.texts, ids=rows.ids, studies=rows.studies, attributes=self._columns, **options
            )
        except EmptyReferences as error:
            raise InputError(f"{rows.source.name}: {error}") from error
        self.dataset = {"name": Path(rows.source.name).name}

    def _references(self, file: Path | None, predictions: Path) -> References:
        reading, split = self.request.reading, self.request.split
        if file:
            table = reading.table(file, split)
            self._columns = _columns(table)
            return read_references(table, reading, say)
        table, reading = open_predictions(predictions, reading, split)
        if not (own := read_own_references(table, reading, say)):
            raise InputError(
                "give --references FILE, or --dataset NAME --data PATH; "
                f"if {predictions} holds both sides, name its references with --reference-column"
            )
        self._both_sides[predictions], self._columns = table, _columns(table)
        return own

    def predictions(self, path: Path) -> list[str]:
        """The predictions in a file or run folder, in the order of the references."""
        self._check_folds(path)
        if path in self._both_sides:
            table, reading = self._both_sides[path], self.request.reading
        else:
            table, reading = open_predictions(path, self.request.reading, self.request.split)
        # A saved row's ids are the references' positions, where those have no ids.
        is_saved_row = path.is_dir() and not RunFolder(path).config.exists()
        if is_saved_row and not self.references.ids and table.cells("id") == self.scorer.ids:
            reading = replace(reading, by_order=True)
        texts, account = read_predictions(
            table, self.references, reading, say, same_file=path in self._both_sides
        )
        self._accounts[path] = account
        if empty := sum(not text.strip() for text in texts):
            say(
                f"warning: {empty} of the predictions in {table.path} are empty, and scored as such"
            )
        if self.request.restore_prose or (path.is_dir() and RunFolder(path).restores_prose()):
            self._restored.append(str(path))
            return Tokenised(texts)
        return texts

    def _check_folds(self, path: Path) -> None:
        """A run is scored on a dataset only as it was divided for that run."""
        record = RunFolder(path).record()
        if record is None or "split" not in self.dataset:
            return
        made, wanted = record.dataset, DatasetInfo(**self.dataset)
        signed = {parts(each.signature).get("folds") for each in (record, self.scorer)}
        if (made.folds, made.fold) != (wanted.folds, wanted.fold):
            raise InputError(
                f"{path} is of {dataset_title(made)}, and the references are of "
                f"{dataset_title(wanted)}; only runs with the same --folds can be compared"
            )
        if len(signed) > 1:
            raise InputError(
                f"{path} was cross-validated on other studies or patients than these; "
                "give the data as it was with --data"
            )

    def inputs(self) -> dict[str, Any]:
        """What has been read and how it was matched, for --json."""
        return {
            "references": self.references.source.as_json(),
            "predictions": [account.as_json() for account in self._accounts.values()],
            "markup": "stripped" if self.request.reading.strip_markup else "kept",
            "prose_restored": self._restored,
        }

    def notes(self) -> list[str]:
        """The same in sentences, to stand under a table."""
        notes = [f"Predictions: {account}." for account in self._accounts.values()]
        notes.append(f"References: {self.references.source.place}.")
        notes += advantage_notes(self._runs())
        if self.request.reading.strip_markup:
            notes.append("Markup was stripped.")
        if self._restored and set(self.scorer.families) - set(DEFAULT):
            notes.append(
                f"For metrics that read prose, it was restored in {', '.join(self._restored)}."
            )
        return notes

    def _runs(self) -> list[Row]:
        """Those of the predictions that have a record, as if it were of these references."""
        facts: dict[str, Any] = {"dataset": DatasetInfo(**self.dataset)}
        facts["corpus"] = corpus_of(self.scorer.ids)
        records = {path: RunFolder(path).record() for path in self._accounts if path.is_dir()}
        return [Row(str(path), (replace(own, **facts),)) for path, own in records.items() if own]
