"""Reports from the files that other tools write."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from metrics.base.errors import InputError, first_few, repeated
from metrics.base.files import MAX_CHARACTERS, parse_json, read_text
from metrics.readers.delimited import column_key, read_delimited

Side = Literal["prediction", "reference"]

# Column names as `column_key` spells them, the preferred first.
_IDS = ("id", "dicom_id", "study_id", "example_id", "image_id", "uid")
_OWN: dict[Side, tuple[str, ...]] = {
    "prediction": (
        *("prediction", "model_prediction", "generated_report", "predicted_report", "hyp"),
        *("hypothesis", "pred", "predictions"),
    ),
    "reference": ("reference", "reference_report", "target", "ref", "ground_truth", "references"),
}
_EITHER = ("report", "reports", "caption", "text")
_SECTIONS = (("findings", "impression"), ("section_findings", "section_impression"))
_KNOWN = {*_IDS, *_OWN["prediction"], *_OWN["reference"], *_EITHER, *_SECTIONS[0], *_SECTIONS[1]}


@dataclass(frozen=True)
class Reports:
    path: Path
    texts: list[str]
    ids: list[str] | None
    """None if the file has only an order."""
    studies: list[str] | None = None
    """Where a study_id column stands beside the ids."""
    has_references: bool = False
    skipped_impression: bool = False

    def aligned(self, ids: Sequence[str], by_id: bool = True) -> list[str]:
        """The texts in the order of `ids`: by id where there are ids, else row for row."""
        if self.ids is None or not by_id:
            extra = self.texts[len(ids) :]
            if len(self.texts) < len(ids) or any(text.strip() for text in extra):
                raise InputError(
                    f"{self.path} has {len(self.texts)} reports for {len(ids)} references, "
                    "and without ids on both sides they must match row for row"
                )
            return self.texts[: len(ids)]
        by_name = dict(zip(self.unique_ids(), self.texts, strict=True))
        wanted = set(ids)
        faults = [
            f"{len(names)} {kind} ({first_few(names)})"
            for kind, names in (
                ("missing", [name for name in ids if name not in by_name]),
                ("extra", [name for name in by_name if name not in wanted]),
            )
            if names
        ]
        if faults:
            raise InputError(f"{self.path}: ids differ from the references': {', '.join(faults)}")
        return [by_name[name] for name in ids]

    def unique_ids(self) -> list[str]:
        assert self.ids is not None
        if twice := repeated(self.ids):
            raise InputError(f"{self.path} has {len(twice)} repeated ids: {first_few(twice)}")
        return self.ids

    def without_trailing_blanks(self) -> "Reports":
        end = len(self.texts)
        while self.ids is None and end and not self.texts[end - 1].strip():
            end -= 1
        return replace(self, texts=self.texts[:end])


Row = tuple[str, dict[str, Any]]
"""Where a row is in its file, and its values by `column_key`."""


def read_rows(path: Path, known: Collection[str], needs_header: bool = False) -> list[Row]:
    """The rows of a file in any of our forms. `known` column names mark a CSV's header."""
    text, suffix = read_text(path), Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix in (".csv", ".tsv"):
        rows = read_delimited(text, path, known, needs_header)
    elif suffix in (".jsonl", ".ndjson"):
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        rows = [(f"line {n}", _fields(parse_json(line, path, n))) for n, line in lines]
    elif suffix == ".json":
        rows = _json_rows(parse_json(text, path), path)
    else:
        # Only the file's own line end divides reports; a stray carriage return is inside one.
        reports = re.split("\r?\n" if "\n" in text else "\r", text)
        reports = reports if reports[-1] else reports[:-1]
        rows = [(f"line {n}", {"report": report}) for n, report in enumerate(reports, 1)]
    return rows


def read_reports(
    path: Path, side: Side = "prediction", column: str | None = None, id_column: str | None = None
) -> Reports:
    """Read CSV, TSV, JSON, JSON Lines, or any other file as one report to a line.

    `column` may join several with "+", as in "findings+impression".
    """
    named = [column_key(name) for name in column.split("+")] if column else []
    wanted_id = column_key(id_column) if id_column else None
    rows = read_rows(path, _KNOWN | {*named, *filter(None, [wanted_id])})
    if not rows:
        raise InputError(f"{path} holds no reports")

    present = list(dict.fromkeys(key for _, row in rows for key in row))
    columns = named or _text_columns(present, side)
    if not columns or not set(columns) <= set(present):
        flag = "--column" if side == "prediction" else "--reference-column"
        raise InputError(
            f"{path} has no {column or side} column among {first_few(present, 8)}; "
            f"name one with {flag}"
        )
    if wanted_id and wanted_id not in present and len(present) > 1:
        raise InputError(f"{path} has no {id_column} column among {first_few(present, 8)}")
    key = next((name for name in (wanted_id, *_IDS) if name in present), None)
    texts = [read_report(row, columns, f"{path}, {place}") for place, row in rows]

    def names(key: str) -> list[str]:
        return [read_id(row.get(key), f"{path}, {place}") for place, row in rows]

    return Reports(
        path,
        texts,
        ids=names(key) if key else None,
        studies=names("study_id") if "study_id" in present else None,
        has_references=any(name in present for name in _OWN["reference"]),
        skipped_impression=not named and any(columns == [a] and b in present for a, b in _SECTIONS),
    )


def _text_columns(present: list[str], side: Side) -> list[str]:
    for name in (*_OWN[side], *_EITHER):
        if name in present:
            return [name]
    # Findings are what the standard splits score; the impression is added only on request.
    return next(([findings] for findings, _ in _SECTIONS if findings in present), [])


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {column_key(key): item for key, item in value.items()}
    return {"report": value}


def _json_rows(content: Any, path: Path) -> list[Row]:
    if isinstance(content, list):
        return [(f"item {n}", _fields(item)) for n, item in enumerate(content, 1)]
    if isinstance(content, dict):
        return [(f"id {key!r}", _fields(item) | {"id": key}) for key, item in content.items()]
    raise InputError(f"{path} holds neither a list of reports nor an object keyed by id")


def read_report(row: dict[str, Any], columns: list[str], place: str) -> str:
    if not any(column in row for column in columns):
        raise InputError(f"{place}: there is no {columns[0]}")
    parts = []
    for value in map(row.get, columns):
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, str):
            parts.append(value)
        elif not (value is None or (isinstance(value, float) and math.isnan(value))):
            raise InputError(f"{place}: expected one report as text, not {str(value)[:60]}")
    text = " ".join(filter(None, parts))
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place}: the report is over the {MAX_CHARACTERS:,} character limit")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{place}: the report holds half of a Unicode surrogate pair")
    return text


def read_id(value: Any, place: str, kind: str = "id") -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{place}: the {kind} is missing, or is neither text nor a whole number")
    return str(value).strip()
