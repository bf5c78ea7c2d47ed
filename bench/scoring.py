"""Anyone's predictions, from files, run folders or lists: read, scored, saved and labelled."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.datasets import Dataset, DatasetReader, load_dataset
from bench.runs.folder import RunFolder, folder_name
from bench.runs.folds import divided
from bench.runs.reopen import reopen
from bench.runs.results import ScoringOptions, write_per_study, write_result
from leaderboards import pretraining
from leaderboards.record import DatasetInfo, Record
from leaderboards.render import formats
from leaderboards.rows import Row, dataset_title
from leaderboards.tables import summary
from leaderboards.tables.slices import slice_tables
from leaderboards.tables.table import Table, advantage_notes
from methods.interface import INPUTS, Prediction
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.storage import digest, write_text
from metrics.clinical.labels import LABELS, Labeler, Labels
from metrics.clinical.recognition import NO_CONTENT
from metrics.constant import Constant, best_constants
from metrics.core.prose import Tokenised, as_prose
from metrics.core.scores import Scores
from metrics.core.signature import parts
from metrics.readers import reports as readers
from metrics.readers.reports import Reading
from metrics.references import By, EmptyReferences
from metrics.registry import DEFAULT
from metrics.scorer import Scorer

_log = logging.getLogger(__name__)

Reports = Path | list[str]
"""A file or a run folder, or the reports themselves."""


@dataclass(frozen=True)
class Request:
    """What to score against, and how."""

    references: Reports | None
    dataset: str | type[DatasetReader] | Dataset | None
    data: Path | None
    scoring: ScoringOptions
    reading: Reading
    restore_prose: bool


@dataclass(frozen=True, kw_only=True)
class Scored(Scores):
    """One system's `metrics.Scores`, and what they are worth. It prints as the command's tables."""

    constants: dict[str, Constant]
    """By score, the best constant `report`, its `value`, and the system's `lead` over it."""
    constants_chosen_on: str
    """Either "validation" or "references"."""
    dataset: dict[str, Any]
    inputs: dict[str, Any] = field(repr=False)
    """What was read, and how it was matched."""
    notes: list[str] = field(repr=False)
    folder: Path | None = None
    """Where it was saved as a leaderboard row."""

    def __str__(self) -> str:
        title = dataset_title(DatasetInfo(**self.dataset))
        return plain(
            [*summary.score_tables(title, self, self.constants, self.notes), *slice_tables(self)]
        )

    def as_json(self) -> dict[str, Any]:
        constants = {
            name: vars(each) | {"lead": each.lead.as_json(), "chosen_on": self.constants_chosen_on}
            for name, each in self.constants.items()
        }
        read = {"dataset": self.dataset, "inputs": self.inputs}
        return super().as_json() | {"constants": constants} | read


def plain(tables: Sequence[Table]) -> str:
    return "\n".join(map(formats.plain, tables))


class Scoring:
    """The references that a request names; by default, those that `first` was made for."""

    def __init__(self, request: Request, first: Reports) -> None:
        self.request, reading, run = request, request.reading, run_folder(first)
        if request.references is not None and (request.dataset or request.data):
            raise InputError("give --references or --dataset, not both")
        options = (request.scoring.for_run(run) if run else request.scoring).arguments()
        self.data, split = _dataset(request, first)
        if self.data:
            rows, title = self.data.split(split), f"the {split} split of {self.data.name}"
            self.references = readers.dataset_references(
                title, rows.reports, rows.ids, rows.study_ids
            )
            self.scorer = self.data.scorer(split, attributes=rows.attributes, **options)
            self.dataset = self.data.describe(split)
        else:
            self.references = own = _references(request.references, first, reading)
            options |= {"ids": own.ids, "studies": own.studies, "patients": own.patients}
            try:
                self.scorer = Scorer(own.texts, attributes=own.columns, **options)
            except EmptyReferences as error:
                raise InputError(f"{own.source.name}: {error}") from error
            self.dataset = {"name": Path(own.source.name).name}
        self.inputs: dict[str, Any] = {
            "references": self.references.source.as_json(),
            "predictions": [],
            "markup": "stripped" if self.references.source.stripped else "kept",
            "prose_restored": [],
        }
        self._notes: list[str] = []

    def read(self, source: Reports) -> tuple[list[str], dict[str, str]]:
        """A system's reports in the order of the references, and the ids that have none."""
        run, (place, reading) = run_folder(source), _readable(source, self.request.reading)
        if run and (record := run.record()):
            self._check_folds(run, record)
            # A saved row's ids are the references' positions, where those have no ids.
            if not self.references.ids and not record.preset:
                is_ordered = readers.read_reports(run.predictions).ids == self.scorer.ids
                reading = replace(reading, by_order=reading.by_order or is_ordered)
            corpus = pretraining.corpus_of(self.scorer.ids)
            as_scored_here = replace(record, dataset=DatasetInfo(**self.dataset), corpus=corpus)
            self._notes += advantage_notes([Row(str(source), (as_scored_here,))])
        found = readers.read_predictions(place, self.references, reading, self.scorer.seen)
        missing = self.scorer.missing(found.texts) | found.missing
        self.inputs["predictions"].append(found.as_json() | {"missing": missing})
        self._notes += [f"Predictions: {found}.", *_missing_notes(missing, found.source.name)]
        if found.source.stripped:
            self.inputs["markup"] = "stripped"
        if self.request.restore_prose or (run and run.restores_prose()):
            self.inputs["prose_restored"].append(str(run.path) if run else found.source.name)
            return Tokenised(found.texts), missing
        return found.texts, missing

    def _check_folds(self, run: RunFolder, record: Record) -> None:
        """A run is scored on a dataset only as it was divided for that run."""
        if not self.data:
            return
        made, wanted = record.dataset, DatasetInfo(**self.dataset)
        if (made.folds, made.fold) != (wanted.folds, wanted.fold):
            raise InputError(
                f"{run.path} is of {dataset_title(made)}, and the references are of "
                f"{dataset_title(wanted)}; only runs with the same --folds can be compared"
            )
        if parts(record.signature).get("folds") != parts(self.scorer.signature).get("folds"):
            raise InputError(
                f"{run.path} was cross-validated on other studies or patients than these; "
                "give the data as it was with --data"
            )

    def notes(self) -> list[str]:
        """What has been read and how it was matched, to stand under a table."""
        notes = [*dict.fromkeys(self._notes), f"References: {self.references.source.place}."]
        if self.scorer.units < len(self.scorer.ids):
            whole = f"{self.scorer.units:,} patients or studies"
            notes.append(f"Intervals resample {whole}, each with all of its reports.")
        if self.inputs["markup"] == "stripped":
            notes.append("Markup was stripped.")
        restored = ", ".join(self.inputs["prose_restored"])
        if restored and set(self.scorer.families) - set(DEFAULT):
            notes.append(f"For metrics that read prose, it was restored in {restored}.")
        return notes


def run_folder(source: Reports) -> RunFolder | None:
    return RunFolder(source) if isinstance(source, Path) and source.is_dir() else None


def _readable(source: Reports, reading: Reading) -> tuple[Reports, Reading]:
    """For a run folder, its file of predictions and those of the options that apply to it."""
    if not (run := run_folder(source)):
        return source, reading
    if not run.predictions.exists():
        raise InputError(
            f"{source} is not the folder of a finished run: it has no predictions.jsonl"
        )
    as_written = not reading.strip_markup
    return run.predictions, replace(
        reading, column="report", id_column=None, keep_markup=as_written
    )


def _dataset(request: Request, first: Reports) -> tuple[Dataset | None, str]:
    """The dataset that holds the references, if one does, and the split."""
    run = run_folder(first)
    split, record = request.reading.split, run.record() if run else None
    if request.references is not None:
        return None, split
    if run and not request.dataset and (run.config.exists() or run.source.exists()):
        source = run.read_source()
        dataset = reopen([record], [run], request.data) if record else source.load(request.data)
        return dataset, source.split if split == "test" else split
    if not request.dataset and not request.data:
        return None, split
    named = request.dataset
    dataset = named if isinstance(named, Dataset) else load_dataset(named, request.data)
    if dataset.drawn_split and split == "test" and not isinstance(named, Dataset):
        file, reading = _readable(first, request.reading)
        is_whole = len(reading.table(file).without_trailing_blanks().rows) > len(
            dataset.split(split)
        )
        if is_whole and not (record and record.dataset.folds):  # as a model that did not train has
            dataset = load_dataset(named, request.data, unsplit_is_test=True)
    return divided(dataset, record.dataset.folds, record.dataset.fold) if record else dataset, split


def _references(given: Reports | None, first: Reports, reading: Reading) -> readers.References:
    if given is not None:
        return readers.read_references(given, reading)
    remedy = "give --references FILE, or --dataset NAME --data PATH"
    if not isinstance(first, Path) or first.is_dir():
        raise InputError(remedy)
    if own := readers.read_own_references(first, reading):
        return own
    raise InputError(
        f"{remedy}; if {first} holds both sides, name its references with --reference-column"
    )


def _missing_notes(missing: Mapping[str, str], name: str) -> Iterator[str]:
    for why in dict.fromkeys(missing.values()):
        ids = [study for study in missing if missing[study] == why]
        fate = "never No Finding" if why == NO_CONTENT else "scored as empty"
        yield f"Missing in {name}: {len(ids):,} ({why}, {fate}), with id {first_few(ids, 10)}."


@dataclass(frozen=True)
class SavedAs:
    """The leaderboard row to store predictions as. None stands for what the user did not say."""

    name: str
    seed: int | None
    out: Path
    inputs: list[str] | None
    pretrained_on: list[str] | None

    def __post_init__(self) -> None:
        if odd := [name for name in self.inputs or () if name not in INPUTS]:
            raise unknown("input", odd[0], INPUTS)
        if others := [name for name in self.pretrained_on or () if not pretraining.corpora(name)]:
            known = f"no other name is known for {first_few(others)}"
            _log.info(f"note: {known}; only that very name is flagged")


def score(
    request: Request,
    predictions: Reports,
    by: By,
    constant: bool,
    per_study: Path | None,
    row: SavedAs | None,
) -> Scored:
    if per_study:
        read = [predictions, request.references, request.data, request.scoring.reference_labels]
        if per_study.suffix.lower() != ".csv" or per_study.is_dir():
            raise InputError(f"--per-study writes a .csv file, and {per_study} is not one")
        if _is_one_of(per_study, read):
            raise InputError(f"--per-study {per_study} would overwrite a file that is being scored")
    scoring = Scoring(request, predictions)
    reports, missing = scoring.read(predictions)
    scores = replace(scoring.scorer.score(reports, by=by), missing=missing)
    if per_study:
        write_per_study(per_study, scoring.scorer, reports)
        _log.info(f"wrote the scores of {scores.samples:,} studies to {per_study}")
    folder = _save(scoring, reports, scores, row, run_folder(predictions)) if row else None
    for reason, names in scores.reasons().items():
        _log.warning(f"no {first_few(names)}: {reason}")

    learning = _training_and_validation(scoring)
    constants = best_constants(scoring.scorer, scores, *learning) if constant else {}
    chosen = "validation data" if learning else "these very references, which favours it"
    notes = summary.constant_notes(scores, constants, chosen) if constants else []
    if constants:
        notes.append("The lead is that of these reports; another training run would give others.")
    return Scored(
        **vars(scores),
        constants=constants,
        constants_chosen_on="validation" if learning else "references",
        dataset=scoring.dataset,
        inputs=scoring.inputs,
        notes=[*notes, *scoring.notes()],
        folder=folder,
    )


def _training_and_validation(scoring: Scoring) -> list[list[str]]:
    """The reports of both splits; nothing unless they stand apart from the references."""
    splits = scoring.data.splits if scoring.data else {}
    if scoring.dataset.get("split") != "test" or not {"train", "val"} <= set(splits):
        return []
    return [splits["train"].reports, splits["val"].reports]


def _is_one_of(target: Path, sources: Sequence[object]) -> bool:
    files = [Path(each) for each in sources if isinstance(each, str | Path)]
    return target.exists() and any(file.exists() and target.samefile(file) for file in files)


def _save(
    scoring: Scoring, reports: list[str], scores: Scores, row: SavedAs, run: RunFolder | None
) -> Path:
    """Store predictions and their scores. Scoring them again adds to the row, and takes nothing
    from it. If they are a `run`'s, the row keeps its probabilities, its role, and what its method
    was given and pretrained on."""
    scorer, dataset = scoring.scorer, DatasetInfo(**scoring.dataset)
    if dataset.fold:
        raise InputError("a single fold is never ranked; give --name to the pooled run's folder")
    experiment, trained = digest(row.name, scorer.signature)[:10], run.record() if run else None
    details: dict[str, Any] = (
        {"markup": "stripped"} if scoring.inputs["markup"] == "stripped" else {}
    )
    if as_prose(reports) != reports and not (run and run.restores_prose()):
        # Never one row with the file as it is.
        experiment, details["prose"] = digest(experiment, "prose")[:10], "restored"
    if trained and trained.preset:
        details["rescored_from"] = trained.method
    stem = row.out / folder_name(row.name, "scored", experiment)
    folder, seed = _place(stem, row.seed, scorer, reports)
    with folder.locked():
        earlier = folder.record()
        if earlier and not _holds(folder, scorer, reports):
            raise InputError(
                f"{folder.path} holds other predictions named {row.name!r}; "
                "choose another --name or --seed"
            )
        if not earlier:  # a stopped command may have left those of other predictions
            folder.probabilities.unlink(missing_ok=True)
        folder.write_predictions(scorer.ids, [Prediction(report) for report in reports])
        if run and run.probabilities.exists():
            write_text(folder.probabilities, run.probabilities.read_text(encoding="utf-8"))
        inputs, pretrained_on = _declared(row, earlier, trained)
        details = (earlier.details if earlier else {}) | details | {"pretrained_on": pretrained_on}
        if not pretrained_on:
            del details["pretrained_on"]
        make_record = partial(
            Record,
            method=row.name,
            seed=seed,
            experiment=experiment,
            inputs=inputs,
            dataset=dataset,
            trained_on=trained.trained_on if trained else None,
            fold_runs=trained.fold_runs if trained and dataset.folds else None,
            details=details,
        )
        record = write_result(folder, scorer, reports, make_record, scores)
    for note in advantage_notes([Row(row.name, (record,))]):
        _log.info(f"note: tables will mark this row. {note}")
    _log.info(f"saved in {folder.path}")
    return folder.path


def _declared(
    row: SavedAs, earlier: Record | None, run: Record | None
) -> tuple[list[str] | None, list[str]]:
    """A row's inputs and pretraining. What is said now replaces what the row had `earlier`, and
    never takes anything from the record of the `run` that made the predictions."""
    inputs, names = row.inputs, row.pretrained_on
    if earlier:
        inputs = earlier.inputs if inputs is None else inputs
        names = earlier.pretrained_on if names is None else names
    if run and run.inputs is not None:
        inputs = sorted({*run.inputs, *(inputs or ())})
    return inputs, list(dict.fromkeys([*(run.pretrained_on if run else ()), *(names or ())]))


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
            same = f"these are the same predictions as seed {record.seed}'s"
            _log.warning(f"{same}, so the SD will mislead")
    return own, seed


def _holds(folder: RunFolder, scorer: Scorer, reports: list[str]) -> bool:
    return folder.predictions.exists() and folder.read_predictions(scorer.ids) == reports


def _read_to_label(
    source: Reports, reading: Reading, out: Path | None
) -> tuple[list[str], readers.Source]:
    place, reading = _readable(source, reading)
    if out and _is_one_of(out, [place]):
        raise InputError(f"--out {out} would overwrite the reports")
    return readers.read_alone(place, reading)


def list_findings(source: Reports, reading: Reading, out: Path | None) -> list[dict[str, Any]]:
    """A row for each finding of each report, also written to `out` as CSV or JSON Lines."""
    from metrics.clinical.findings.rows import COLUMNS, finding_rows

    if out and out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out {out} must end in .csv or .jsonl")
    texts, read = _read_to_label(source, reading, out)
    rows = finding_rows(texts, read.ids)
    if out and out.suffix.lower() == ".csv":
        cells = ((row | {"zones": "; ".join(row["zones"])}).values() for row in rows)
        write_text(out, formats.spreadsheet([COLUMNS, *map(list, cells)]))
    elif out:
        write_text(out, "".join(f"{json.dumps(row)}\n" for row in rows))
    if out:
        _log.info(
            f"wrote {len(rows):,} findings of {len(texts):,} reports, from {read.place}, to {out}"
        )
    return rows


def label_reports(source: Reports, reading: Reading, labeler: Labeler, out: Path | None) -> Labels:
    """The reports' labels, also written to `out` in the official labeler's columns."""
    texts, read = _read_to_label(source, reading, out)
    labels = labeler.label(texts)
    if out:
        rows = (
            [text, *(None if math.isnan(value) else value for value in values)]
            for text, values in zip(texts, labels.tolist(), strict=True)
        )
        write_text(out, formats.spreadsheet([["Reports", *LABELS], *rows]))
        _log.info(f"wrote the labels of {len(labels):,} reports, from {read.place}, to {out}")
    return labels
