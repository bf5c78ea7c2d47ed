"""Studies for the page's case browser, from run folders and their dataset."""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from bench.runs.folder import RunFolder
from bench.runs.reopen import built_in_labeler, reopen
from bench.runs.results import check_predictions
from leaderboards.record import Record
from leaderboards.render.page.data import Case, Cases, Reading, Report
from leaderboards.rows import MARK, Board, Row
from leaderboards.tables.table import chart_name
from methods.interface import Runtime
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError
from metrics.base.files import read_text
from metrics.base.progress import Progress
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler, present
from metrics.core.signature import parts
from metrics.scorer import Scorer

_QUICK = ("bleu", "rouge", "cider")
"""Computed again, as they need no program, model or user's file."""
_FROM_LABELS = ("ce", "labels")
"""One study's F1 says less than its missed and invented findings, which the cases show."""


def make_cases(
    board: Board, records: Mapping[Path, Record], data: Path | None, count: int
) -> Cases:
    """`count` evenly spaced studies: no one picks the flattering ones."""
    folders, split_name = _folders(board, records), board.dataset.split
    if not folders or not split_name:
        raise InputError(f"--cases needs a dataset's predictions, and {board.title} has none here")
    dataset = reopen([row.first for row in board.rows], list(folders.values()), data)
    split, signed = dataset.split(split_name), parts(board.signature)
    scorer = dataset.scorer(split_name, protocol=signed["protocol"], metrics=_QUICK)
    places = np.linspace(0, len(split.ids) - 1, min(count, len(split.ids))).round().astype(int)
    labeler = built_in_labeler(board.signature) or load_labeler()
    read = reader(labeler, int(signed["uncertain"]))
    texts, scores = [], []
    for row in (row for row in board.rows if row.label in folders):
        folder = folders[row.label]
        check_predictions(folder, split.ids)
        texts.append(folder.read_predictions(split.ids))
        scores.append(_study_scores(board, row, folder, scorer, texts[-1]))
    metrics = [name for name in board.ranked_metrics if any(name in own for own in scores)]

    def readings(place: int) -> list[Reading]:
        return [
            Reading(read(reports[place]), [own[m][place] if m in own else None for m in metrics])
            for reports, own in zip(texts, scores, strict=True)
        ]

    images = split.images(Runtime(cache=cache_folder(), progress=Progress()))
    studies = [
        Case(
            split.ids[place],
            list(dict.fromkeys(map(_jpeg, images.images([place])[0]))),  # a lone view is repeated
            read(split.reports[place]),
            readings(place),
        )
        for place in places
    ]
    notes = _notes(board, list(folders), len(studies), labeler)
    names = [chart_name(row) for row in board.rows if row.label in folders]
    return Cases(names, metrics, studies, notes)


def reader(labeler: Labeler, uncertain: int) -> Callable[[str], Report]:
    """A function that finds what a report and each of its sentences state."""

    @cache
    def findings(text: str) -> tuple[str, ...]:
        found = present(labeler.label([text]), uncertain)[0]
        return tuple(label for label, there in zip(LABELS[1:], found[1:], strict=True) if there)

    @cache
    def read(report: str) -> Report:
        said = findings(report)
        sentences = [
            (sentence, tuple(label for label in said if label in findings(sentence)))
            for sentence in filter(None, re.split(r"(?<=\.)\s+", report.strip()))
        ]
        return Report(said, tuple(sentences))

    return read


def _folders(board: Board, records: Mapping[Path, Record]) -> dict[str, RunFolder]:
    """The first seed's folder of each row that has its predictions."""

    def key(record: Record) -> tuple[object, ...]:
        return record.signature, record.row_key, record.seed

    paths = {key(record): path for path, record in records.items()}
    folders = {row.label: RunFolder(paths[key(row.first)].parent) for row in board.rows}
    return {name: folder for name, folder in folders.items() if folder.predictions.exists()}


def _notes(board: Board, shown: Sequence[str], count: int, labeler: Labeler) -> list[str]:
    signed = parts(board.signature)
    notes = [
        f"{count:,} of the {board.rows[0].first.samples:,} studies, evenly spaced, with each row's "
        "first seed. With any method, a study is ordered by the mean over rows.",
        f"Findings are read by the labeler {labeler.name}.",
    ]
    if labeler.name != signed["labeler"]:
        notes.append(f"The tables were scored with {signed['labeler']}, whose labels may differ.")
    if "truth" in signed:
        notes.append("The tables take the true labels from a file, and the cases from the text.")
    notes.append(f"A study's scores follow the protocol {signed['protocol']}.")
    if absent := [row.label for row in board.rows if row.label not in shown]:
        notes.append(f"Left out, since their predictions are not here: {'; '.join(absent)}.")
    return notes


def _jpeg(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()


def _study_scores(
    board: Board, row: Row, folder: RunFolder, scorer: Scorer, reports: Sequence[str]
) -> dict[str, list[float | None]]:
    """Those of the ranking's scores that can be had for each study of a row's first seed.
    `scorer` has the board's protocol and the `_QUICK` metrics."""
    # From the whole split's statistics, since CIDEr weighs words by all of the references.
    quick = {
        name: values.tolist()
        for statistic in scorer.statistics(reports).values()
        for name, values in statistic.finish(statistic.rows).items()
    }
    found = {}
    for name in board.ranked_metrics:
        column = board.columns.get(name)
        if column is None or column.metric in _FROM_LABELS:
            continue
        if name in quick and column.signature == scorer.outputs[name].signature:
            values = quick[name]
        elif name in row.first.metrics:
            values = _stored(folder, name.partition(MARK)[0], scorer.ids)
        else:
            continue
        if values:
            found[name] = [value if math.isfinite(value) else None for value in values]
    return found


def _stored(folder: RunFolder, name: str, ids: Sequence[str]) -> list[float]:
    """A column of the file that scoring wrote; empty if there is no such file or column."""
    if not folder.per_study.exists():
        return []
    try:
        reader = csv.DictReader(io.StringIO(read_text(folder.per_study), newline=""))
        if name not in (reader.fieldnames or ()):
            return []
        # An apostrophe guards an id that a spreadsheet would take for a formula.
        cells = {line["id"].removeprefix("'"): line[name] for line in reader}
        return [float(cells[study.removeprefix("'")] or "nan") for study in ids]
    except (AttributeError, KeyError, ValueError, csv.Error) as error:
        raise InputError(
            f"{folder.per_study} is not as scoring wrote it; delete it, or score the row again"
        ) from error
