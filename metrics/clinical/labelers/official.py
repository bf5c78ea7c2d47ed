"""The official CheXpert labeler (Irvin et al., AAAI 2019): as a command, or from a saved CSV."""

import csv
import hashlib
import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from metrics.base.commands import command_digest, split_command
from metrics.base.errors import InputError, first_few, one_line
from metrics.base.files import read_text
from metrics.base.source import imported_files
from metrics.base.storage import digest
from metrics.clinical.labels import LABELS, Labels, unmentioned
from metrics.readers.delimited import column_key, read_delimited

_COLUMNS = [column_key(label) for label in LABELS]
_TEXTS = ("reports", "report", "report_impression")
_START_SECONDS, _SECONDS_PER_REPORT = 600, 10  # it labels about one report a second
_NOT_TEXT = re.compile(
    r"#?n/?a( n/a)?|<na>|null|none|true|false"
    r"|[+-]?(nan|inf|infinity|1\.#(ind|qnan)|[\d.][\d.e+-]*)",
    re.IGNORECASE,
)


def label_value(cell: str, place: object) -> float:
    """1, 0 or -1, however a spreadsheet wrote it; NaN for a blank."""
    with suppress(ValueError):
        value = float(cell.strip().replace(",", ".") or "nan")
        if value in (1, 0, -1) or math.isnan(value):
            return value
    raise InputError(f"{place} is {cell!r}, not 1, 0, -1 or blank")


def read_labels(path: Path) -> tuple[list[str], Labels]:
    """The reports and labels in a CSV that the official labeler or CheXbert wrote."""
    rows = read_delimited(read_text(path), path, {*_TEXTS, *_COLUMNS}, any_header=False)
    reports, labels = [], unmentioned(len(rows))
    for index, (place, row) in enumerate(rows):
        text = next((row[name] for name in _TEXTS if name in row), None)
        others = {"lung_opacity": row.get("airspace_opacity"), "reports": text}
        cells = {name: row.get(name, others.get(name)) for name in ("reports", *_COLUMNS)}
        if missing := [name for name, cell in cells.items() if cell is None]:
            raise InputError(f"{path} lacks the labeler's columns {first_few(missing)}")
        reports.append(str(cells.pop("reports")))
        for column, (name, cell) in enumerate(cells.items()):
            labels[index, column] = label_value(str(cell), f"{path}, {place}: {name}")
    return reports, labels


def _one_line(report: str) -> str:
    return " ".join(report.split())


def _as_text(report: str) -> str:
    """With a full stop, if the labeler's pandas would take it for a gap, a number or a boolean."""
    return f"{report} ." if _NOT_TEXT.fullmatch(report) else report


def _checkout_digest(folder: Path) -> str:
    """Of its code, phrases and patterns, with whichever line ends they were checked out."""
    files = [folder / "label.py"]
    files += [f for f in imported_files(files[0]) if f.is_relative_to(folder)]
    files += [f for part in ("phrases", "patterns") for f in (folder / part).rglob("*.txt")]
    texts = {f.relative_to(folder).as_posix(): f.read_bytes().splitlines() for f in files}
    return digest({name: repr(lines) for name, lines in texts.items()})


class OfficialLabeler:
    """Any program can stand behind it, so its name has a digest of the program."""

    def __init__(self, command: list[str], folder: Path | None = None) -> None:
        if shutil.which(command[0]) is None:
            raise InputError(f"the labeler's program {command[0]!r} was not found")
        self.command, self.folder = command, folder
        made = command_digest(command) if folder is None else _checkout_digest(folder.resolve())
        self.name = f"{'command' if folder is None else 'chexpert-official'}-{made[:8]}"
        self._known: dict[str, Labels] = {"": unmentioned(1)[0]}  # an empty report crashes it

    @classmethod
    def from_checkout(cls, folder: Path) -> "OfficialLabeler":
        if not (folder / "label.py").is_file():
            raise InputError(f"{folder} is not a checkout of chexpert-labeler: it has no label.py")
        return cls([os.environ.get("CHEXPERT_PYTHON", "python"), "label.py"], folder)

    @classmethod
    def from_command(cls, text: str) -> "OfficialLabeler":
        return cls(split_command(text, "the labeler"))

    def label(self, reports: Sequence[str]) -> Labels:
        texts = [_one_line(report) for report in reports]
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known |= zip(new, self._run(new), strict=True)
        return np.array([self._known[text] for text in texts]).reshape(-1, len(LABELS))

    def _run(self, reports: list[str]) -> Labels:
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "reports.csv"), Path(scratch, "labels.csv")
            with source.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
                writer.writerows([_as_text(report)] for report in reports)
            command = [part.replace("{folder}", scratch) for part in self.command]
            command += ["--reports_path", str(source), "--output_path", str(target)]
            limit = _START_SECONDS + _SECONDS_PER_REPORT * len(reports)
            try:
                done = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=limit)
            except (OSError, subprocess.TimeoutExpired) as error:
                raise InputError(
                    f"the official labeler did not finish: {one_line(error)}"
                ) from error
            if done.returncode or not target.exists():
                said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise InputError(f"the official labeler failed: {said or 'it wrote no output'}")
            labels = read_labels(target)[1]
        if len(labels) != len(reports):
            raise InputError(
                f"the official labeler gave {len(labels)} rows for {len(reports)} reports"
            )
        return labels


class SavedLabels:
    """Labels made earlier. Such a file has no ids, so rows are found by their text."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._known: dict[str, Labels] = {}
        for path in paths:
            reports, labels = read_labels(path)
            self._known |= zip(map(_one_line, reports), labels, strict=True)
        self._loose = {_letters(text): row for text, row in self._known.items()}
        self._known.setdefault("", unmentioned(1)[0])
        # Anything can write such a file, so only scores from the same labels share a signature.
        content = repr(sorted((text, row.tolist()) for text, row in self._known.items()))
        self.name = f"csv-{hashlib.sha256(content.encode()).hexdigest()[:8]}"

    def label(self, reports: Sequence[str]) -> Labels:
        rows = [self._known.get(_one_line(r), self._loose.get(_letters(r))) for r in reports]
        if absent := [r[:50] for r, row in zip(reports, rows, strict=True) if row is None]:
            raise InputError(
                f"{len(absent)} reports are not in the label files ({first_few(absent, 1)}); "
                "give the labels of both sides, as in csv:references.csv,predictions.csv"
            )
        return np.array(rows).reshape(-1, len(LABELS))


def _letters(report: str) -> str:
    """What survives the official labeler's own cleaning, which some versions write back."""
    text = re.sub(r"(?<=[a-z])/(?=[a-z])", "or", report.lower().replace("and/or", "or"))
    return re.sub(r"[\W_]+", "", text)
