"""Predictions that `score` was given, stored as a leaderboard row."""

from pathlib import Path
from typing import Any

from bench.evaluation.declared import Declared
from bench.progress import say, warn
from bench.runs.folder import RunFolder, folder_name
from bench.runs.per_study import write_per_study
from leaderboards.record import DatasetInfo, Record
from leaderboards.rows import Row
from leaderboards.scored import scored_fields, with_scores_of
from leaderboards.tables.marks import advantage_notes
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.storage import digest, write_json, write_text
from metrics.core.prose import as_prose
from metrics.core.scores import Scores
from metrics.scorer import Scorer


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
