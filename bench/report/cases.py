"""Studies for the page's case browser, from run folders and their dataset."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from bench.datasets.dataset import Split
from bench.datasets.image_cache import files_of, originals
from bench.datasets.images import read_grey
from bench.runs.folder import RunFolder
from bench.runs.reopen import built_in_labeler, reopen
from bench.runs.results import check_predictions
from leaderboards.record import Record
from leaderboards.render.page.data import Case, Cases, Reading, Report
from leaderboards.rows import MARK, Board, Row
from leaderboards.tables.table import chart_name
from methods.interface import Runtime
from metrics.base.errors import InputError
from metrics.clinical.errors import find_errors
from metrics.clinical.findings import extract_findings
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler, present
from metrics.core.signature import parts
from metrics.scorer import Scorer

_SIDE = 256
_QUICK = ("bleu", "rouge", "cider")
"""Computed again, as they need no program, model or user's file."""
_FROM_LABELS = ("ce", "labels")
"""One study's F1 says less than its missed and invented findings, which the cases show."""


@dataclass(frozen=True)
class Written:
    """A row's first seed: its reports, and each study's scores, in the split's order."""

    row: Row
    folder: RunFolder
    reports: list[str]
    scores: dict[str, list[float | None]]
    stored: dict[str, list[float | None]]
    """The columns of its `per-study.csv`."""


def read_board(
    board: Board, records: Mapping[Path, Record], data: Path | None, metrics: Sequence[str]
) -> tuple[Split, Scorer, list[Written]]:
    """The studies, and the rows whose predictions are at hand, with those of `metrics` that can be
    had for each study. Nothing is downloaded."""
    folders, name = _folders(board, records), board.dataset.split
    if not folders or not name:
        raise InputError(
            f"to show studies takes a dataset's images and predictions, and {board.title} has none "
            "here; score files with --data PATH --name NAME"
        )
    dataset = reopen([row.first for row in board.rows], list(folders.values()), data)
    if dataset.truth:
        raise InputError(f"{board.title} has labels and no reports, so no reference can be shown")
    split = dataset.split(name)
    scorer = dataset.scorer(name, protocol=parts(board.signature)["protocol"], metrics=_QUICK)
    written = []
    for row in (row for row in board.rows if row.label in folders):
        folder = folders[row.label]
        reports, stored = check_predictions(folder, split.ids), folder.read_per_study(split.ids)
        scores = _study_scores(board, row, stored, scorer, reports, metrics)
        written.append(Written(row, folder, reports, scores, stored))
    return split, scorer, written


def pictures(split: Split, places: Sequence[int], side: int) -> list[list[bytes]]:
    """These studies' views as JPEG, in their own shape, and at most `side` pixels either way."""
    if files := files_of(split.images):  # only those that are shown are read
        return [
            [_jpeg(read_grey(file, side), side) for file in dict.fromkeys(files[place])]
            for place in places
        ]
    drawn = originals(split.images, Runtime())
    return [[_jpeg(view.open(), side) for view in drawn[place]] for place in places]


def make_cases(
    board: Board, records: Mapping[Path, Record], data: Path | None, count: int
) -> Cases:
    """`count` evenly spaced studies: no one picks the flattering ones."""
    ranked = [
        name
        for name in board.ranked_metrics
        if name in board.columns and board.columns[name].metric not in _FROM_LABELS
    ]
    split, _, written = read_board(board, records, data, ranked)
    spaced = np.linspace(0, len(split.ids) - 1, min(count, len(split.ids)))
    places = spaced.round().astype(int).tolist()
    labeler = built_in_labeler(board.signature) or load_labeler()
    read = reader(labeler, int(parts(board.signature)["uncertain"]))
    metrics = [name for name in ranked if any(name in each.scores for each in written)]

    scored = [each.stored for each in written if _labels(each.stored, "reference")]
    truth = _labels(scored[0], "reference") if scored else {}

    def tagged(text: str, labels: Mapping[str, Sequence[float | None]], place: int) -> Report:
        """With the labels that were scored, which may be a file's or another labeler's."""
        report = read(text)
        if labels:
            found = tuple(name for name in LABELS[1:] if name in labels and labels[name][place])
        else:
            found = tuple(name for name in report.findings if name in (truth or LABELS))
        return replace(report, findings=found)

    def reading(each: Written, place: int) -> Reading:
        scores = [each.scores[name][place] if name in each.scores else None for name in metrics]
        text = each.reports[place]
        report = tagged(text, _labels(each.stored, "prediction"), place)
        return Reading(report, scores, find_errors(text, split.reports[place]))

    studies = [
        Case(
            split.ids[place],
            views,
            tagged(split.reports[place], truth, place),
            [reading(each, place) for each in written],
        )
        for place, views in zip(places, pictures(split, places, _SIDE), strict=True)
    ]
    notes = _notes(board, written, labeler)
    return Cases([chart_name(each.row) for each in written], metrics, studies, notes)


def reader(labeler: Labeler, uncertain: int) -> Callable[[str], Report]:
    """A function that finds what a report states, and where."""

    @cache
    def read(report: str) -> Report:
        found = present(labeler.label([report]), uncertain)[0]
        labels = (label for label, there in zip(LABELS[1:], found[1:], strict=True) if there)
        stated = (each for each in extract_findings(report) if each.presence != "absent")
        return Report(report, tuple(labels), tuple((each.start, each.end) for each in stated))

    return read


def _folders(board: Board, records: Mapping[Path, Record]) -> dict[str, RunFolder]:
    """The first seed's folder of each row that has its predictions."""

    def key(record: Record) -> tuple[object, ...]:
        return record.signature, record.row_key, record.seed

    paths = {key(record): path for path, record in records.items()}
    folders = {row.label: RunFolder(paths[key(row.first)].parent) for row in board.rows}
    return {name: folder for name, folder in folders.items() if folder.predictions.exists()}


def _labels(stored: Mapping[str, list[float | None]], side: str) -> dict[str, list[float | None]]:
    return {name: stored[key] for name in LABELS if (key := f"{side}:{name}") in stored}


def _notes(board: Board, written: Sequence[Written], labeler: Labeler) -> list[str]:
    signed, shown = parts(board.signature), [each.row.label for each in written]
    notes = ["Marks are the errors that the finding score counts. Other findings are blue."]
    unlabelled = [each.row.label for each in written if not _labels(each.stored, "prediction")]
    if unlabelled and (labeler.name != signed["labeler"] or "truth" in signed):
        notes.append(
            f"No per-study.csv holds the labels of {'; '.join(unlabelled)}, so those tags are "
            f"what {labeler.name} reads in the text."
        )
    if absent := [row.label for row in board.rows if row.label not in shown]:
        notes.append(f"Left out, since their predictions are not here: {'; '.join(absent)}.")
    return notes


def _jpeg(picture: Image.Image, side: int) -> bytes:
    file = io.BytesIO()
    picture.thumbnail((side, side))
    picture.info.clear()  # a file's comment may name the patient
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def _study_scores(
    board: Board,
    row: Row,
    stored: Mapping[str, list[float | None]],
    scorer: Scorer,
    reports: Sequence[str],
    metrics: Sequence[str],
) -> dict[str, list[float | None]]:
    """Those of `metrics` that can be had for each study of a row's first seed.
    `scorer` has the board's protocol and the `_QUICK` metrics."""
    # From the whole split's statistics, since CIDEr weighs words by all of the references.
    quick = {
        name: values.tolist()
        for statistic in scorer.statistics(reports).values()
        for name, values in statistic.finish(statistic.rows).items()
    }
    found = {}
    for name in metrics:
        if name in quick and board.columns[name].signature == scorer.outputs[name].signature:
            found[name] = [value if math.isfinite(value) else None for value in quick[name]]
        elif name in row.first.metrics and (values := stored.get(name.partition(MARK)[0])):
            found[name] = values
    return found
