"""Predictions and references from the command line, lined up for a `Scorer`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.datasets.registry import load_dataset
from bench.progress import say, warn
from bench.runs.folder import RunFolder, folder_name
from bench.runs.folds import divided
from bench.runs.per_study import write_per_study
from bench.runs.score import ScoringOptions
from leaderboards import pretraining
from leaderboards.pretraining import corpus_of
from leaderboards.record import DatasetInfo, Record
from leaderboards.rows import Row, dataset_title
from leaderboards.scored import scored_fields, with_scores_of
from leaderboards.tables.marks import advantage_notes
from methods.interface import INPUTS, Prediction
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import split_list
from metrics.base.storage import digest, write_json, write_text
from metrics.core.prose import Tokenised, as_prose
from metrics.core.scores import Scores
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


@dataclass(frozen=True)
class Declared:
    """None where nothing was said."""

    inputs: list[str] | None = None
    pretrained_on: list[str] | None = None

    def settled(
        self, earlier: Record | None, run: Record | None
    ) -> tuple[list[str] | None, list[str]]:
        """A row's inputs and pretraining. What is said now replaces what the row had `earlier`,
        and never takes anything from the record of the `run` that made the predictions."""
        inputs, names = self.inputs, self.pretrained_on
        if earlier:
            inputs = earlier.inputs if inputs is None else inputs
            names = earlier.pretrained_on if names is None else names
        if run and run.inputs is not None:
            inputs = sorted({*run.inputs, *(inputs or ())})
        return inputs, list(dict.fromkeys([*(run.pretrained_on if run else ()), *(names or ())]))


def parse_declared(inputs: str | None, pretrained_on: str | None) -> Declared:
    """From `--inputs` and `--pretrained-on`."""
    given = None if inputs is None else sorted(set(split_list(inputs.lower())))
    if odd := [name for name in given or () if name not in INPUTS]:
        raise unknown("input", odd[0], INPUTS)
    names = None if pretrained_on is None else pretraining.declared(pretrained_on)
    if others := [name for name in names or () if not pretraining.corpora(name)]:
        say(f"note: no other name is known for {first_few(others)}; only that very name is flagged")
    return Declared(given, names)


def save_row(
    scorer: Scorer,
    dataset: dict[str, Any],
    reports: list[str],
    scores: Scores,
    name: str,
    seed: int | None,
    out: Path,
    details: dict[str, Any] | None = None,
    source: Path | None = None,
    declared: Declared | None = None,
) -> Path:
    """Store predictions and their scores. Scoring them again adds to the row, and takes nothing
    from it. If their `source` is a run folder, the row keeps its probabilities, its role, and what
    its method was given and pretrained on."""
    if dataset.get("fold"):
        raise InputError("a single fold is never ranked; give --name to the pooled run's folder")
    experiment, details = digest(name, scorer.signature)[:10], dict(details or {})
    is_run = source and source.is_dir() and RunFolder(source).restores_prose()
    if as_prose(reports) != reports and not is_run:  # never one row with the file as it is
        experiment, details["prose"] = digest(experiment, "prose")[:10], "restored"
    folder, seed = _place(out / folder_name(name, "scored", experiment), seed, scorer, reports)
    with folder.locked():
        earlier = folder.record()
        if earlier and not _holds(folder, scorer, reports):
            raise InputError(
                f"{folder.path} holds other predictions named {name!r}; "
                "choose another --name or --seed"
            )
        folder.write_predictions(scorer.ids, [Prediction(report) for report in reports])
        run = RunFolder(source) if source and source.is_dir() else None
        trained = run.record() if run else None
        if trained and trained.preset:
            details["rescored_from"] = trained.method
        if run and run.probabilities.exists():
            write_text(folder.probabilities, run.probabilities.read_text(encoding="utf-8"))
        inputs, pretrained_on = (declared or Declared()).settled(earlier, trained)
        details = (earlier.details if earlier else {}) | details | {"pretrained_on": pretrained_on}
        if not pretrained_on:
            del details["pretrained_on"]
        record = Record(
            method=name,
            seed=seed,
            experiment=experiment,
            inputs=inputs,
            dataset=DatasetInfo(**dataset),
            trained_on=trained.trained_on if trained else None,
            fold_runs=trained.fold_runs if trained and dataset.get("folds") else None,
            details=details,
            **scored_fields(scorer, reports, scores, folder.read_probabilities(scorer.ids)),
        )
        write_per_study(folder.per_study, scorer, reports, add=earlier is not None)
        write_json(
            folder.result, (with_scores_of(record, earlier) if earlier else record).as_json()
        )
    for note in advantage_notes([Row(name, (record,))]):
        say(f"note: tables will mark this row. {note}")
    return folder.path


def _place(
    stem: Path, seed: int | None, scorer: Scorer, reports: list[str]
) -> tuple[RunFolder, int | None]:
    """The row's folder and seed. One file given with and without a seed is one seed, not two."""
    own = RunFolder(stem if seed is None else stem.with_name(f"{stem.name}-seed{seed}"))
    for other in map(RunFolder, sorted(stem.parent.glob(f"{stem.name}*"))):
        record = other.record()
        if record is None or own.result.exists():
            continue
        if record.seed == seed or (None in (seed, record.seed) and _holds(other, scorer, reports)):
            return other, record.seed if seed is None else seed
        if _holds(other, scorer, reports):
            warn(f"these are the same predictions as seed {record.seed}'s, so the SD will mislead")
    return own, seed


def _holds(folder: RunFolder, scorer: Scorer, reports: list[str]) -> bool:
    return folder.predictions.exists() and folder.read_predictions(scorer.ids) == reports
