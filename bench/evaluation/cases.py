"""Studies for the page's case browser, from run folders and their dataset."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.datasets.image_cache import cache_folder
from bench.datasets.registry import load_stored_dataset
from bench.progress import Progress
from bench.runs.folder import RunFolder
from leaderboards.record import Record
from leaderboards.render.page import Case, Reading
from leaderboards.rows import Board
from methods.interface import Runtime
from metrics.base.errors import InputError
from metrics.clinical.labelers.rules import RuleLabeler
from metrics.clinical.labels import LABELS, present
from metrics.readers.reports import read_reports


def make_cases(
    board: Board, records: Mapping[Path, Record], data: Path | None, count: int
) -> list[Case]:
    """`count` evenly spaced studies: no one picks the flattering ones."""
    folders = {
        row.label: RunFolder(path.parent)
        for row in board.rows
        for path, record in records.items()
        if record is row.first and RunFolder(path.parent).predictions.exists()
    }
    facts = board.dataset
    if not folders or not facts.get("split"):
        raise InputError(f"--cases needs a dataset's predictions, and {board.title} has none here")
    configs = (folder.read_config() for folder in folders.values() if folder.config.exists())
    config: dict[str, Any] = next((each for each in configs if each.get("data")), {})
    recorded = Path(config["data"]) if config else None
    options = config.get("dataset_options") or facts.get("options", {})
    dataset = load_stored_dataset(
        facts["name"], None if facts.get("synthetic") else data or recorded, options
    )
    split = dataset.splits[facts["split"]]
    reports = {name: read_reports(f.predictions).aligned(split.ids) for name, f in folders.items()}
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
