"""Studies for the page's case browser, from run folders and their dataset."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from bench.datasets import Dataset
from bench.datasets.image_cache import cache_folder
from bench.progress import Progress
from bench.runs.folder import RunFolder
from bench.runs.score import check_predictions
from bench.runs.stored import DataSource
from leaderboards.record import Record
from leaderboards.render.page import Case, Reading
from leaderboards.rows import Board
from methods.interface import Runtime
from metrics.base.errors import InputError
from metrics.clinical.labelers.rules import RuleLabeler
from metrics.clinical.labels import LABELS, present
from metrics.core.signature import parts, text_fingerprint


def make_cases(
    board: Board, records: Mapping[Path, Record], data: Path | None, count: int
) -> list[Case]:
    """`count` evenly spaced studies: no one picks the flattering ones."""
    paths = {(r.signature, r.experiment, r.seed, r.origin): path for path, r in records.items()}
    folders = {
        row.label: RunFolder(
            paths[first.signature, first.experiment, first.seed, first.origin].parent
        )
        for row in board.rows
        for first in [row.first]
    }
    folders = {name: folder for name, folder in folders.items() if folder.predictions.exists()}
    facts = board.dataset
    if not folders or not facts.split:
        raise InputError(f"--cases needs a dataset's predictions, and {board.title} has none here")
    sources = [f.read_source() for f in folders.values() if f.config.exists() or f.source.exists()]
    source = next(
        (each for each in sources if each.data),
        DataSource(dataset=facts.name, dataset_options=facts.options),
    )
    dataset = source.load(None if facts.synthetic else data)
    split = dataset.split(facts.split)
    _check_references(board, dataset, facts.split)
    for folder in folders.values():
        check_predictions(folder, split.ids)
    reports = {name: f.read_predictions(split.ids) for name, f in folders.items()}
    studies = split.images(Runtime(cache=cache_folder(), progress=Progress()))
    cases = []
    for row in np.linspace(0, len(split.ids) - 1, min(count, len(split.ids))).round().astype(int):
        reference = split.reports[row]
        readings = [read(name, texts[row], reference) for name, texts in reports.items()]
        pictures = [_jpeg(view) for view in studies.images([row])[0]]
        cases.append(
            Case(split.ids[row], pictures, [read("Reference", reference, None), *readings])
        )
    return cases


def _check_references(board: Board, dataset: Dataset, split: str) -> None:
    """The reports shown must be the ones that were scored."""
    signed = [board.signature, *(column.signature for column in board.columns.values())]
    scorer = dataset.scorer(split, protocol=parts(board.signature)["protocol"], metrics=())
    now = parts(scorer.signature) | {"text": text_fingerprint(scorer.ids, scorer.raw)}
    for then in map(parts, signed):
        if any(then.get(key, now[key]) != now[key] for key in ("split", "references", "text")):
            raise InputError(
                f"the references of {board.title} are not those that were scored; "
                "give the data as it was with --data, or leave --cases out"
            )


def read(author: str, report: str, reference: str | None) -> Reading:
    said = _findings(report)
    true = said if reference is None else _findings(reference)
    right = "finding" if reference is None else "right"
    sentences = []
    for sentence in re.split(r"(?<=\.)\s+", report):
        stated = _findings(sentence) & said
        sentences.append((sentence, "invented" if stated - true else right if stated else ""))
    findings = [
        (label, "missed" if label not in said else right if label in true else "invented")
        for label in LABELS
        if label in said | true
    ]
    return Reading(author, sentences, findings)


def _findings(text: str) -> set[str]:
    found = present(RuleLabeler().label([text]))[0]
    return {label for label, there in zip(LABELS[1:], found[1:], strict=True) if there}


def _jpeg(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()
