"""A user's own data, from a CSV or JSON Lines manifest."""

import logging
import re
from ast import literal_eval
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bench.datasets import labelled
from bench.datasets.context import safe_indication, sortable
from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.reader import DatasetReader, Source, in_splits
from bench.datasets.samples import (
    VIEW_COLUMNS,
    Sample,
    Sections,
    attributes_of,
    frontal_first,
    make_splits,
    target,
    view_lists,
    with_text,
)
from methods.vision.frontal import is_frontal
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.base.settings import Config, setting
from metrics.clinical.reference_labels import Truth, label_columns, label_value
from metrics.readers.delimited import column_key
from metrics.readers.names import PATIENTS, split_name
from metrics.readers.table import Row, read_id, read_report, read_rows

_log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_COLUMNS = {
    "id": ("id", "study_id"),
    "images": ("images", "image", "image_path", "image_paths"),
    "report": ("report", "findings", "impression"),
    "patient": ("patient", *PATIENTS),
}
_KNOWN = {"split", *labelled.COLUMNS, *(name for names in _COLUMNS.values() for name in names)}

SECTIONS = ("findings", "impression")
_NAMES = {
    "findings": ("findings",),
    "impression": ("impression",),
    "indication": ("indication", "indications"),
    "view": VIEW_COLUMNS,
    "date": ("date", "study_date", "studydate"),
}
_BETWEEN_VIEWS = re.compile(r"[;|+,\n]")

_SUGGESTIVE = re.compile(
    r"(?<![a-z])(split|subset|set|fold|partition|train(ing)?|test(ing)?|val(id(ation)?)?"
    r"|h[eo]ld_?out)s?(?![a-z])"
)
_MOST_VALUES = 20  # a column with more is not a split


@dataclass(frozen=True)
class ManifestOptions(Config):
    seed: int = setting(0, "of the split, where the manifest has none", 0)
    max_views: int = setting(0, "images kept of each study; 0 keeps all", 0)
    split_column: str = setting("", "the column that holds the split, or none to use no column")
    sections: Literal["report", Sections] = setting(
        "report", "the text to be written; without a report column, the findings"
    )
    frontal_first: bool = setting(False, "put the frontal image first; needs a view column")


class Custom(DatasetReader):
    """Your own data: --data is a CSV or JSON Lines manifest."""

    Options = ManifestOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        return source.path.is_file() or source.annotation_file is not None

    def load(self, source: Source) -> Dataset:
        path, options = source.path, self.options
        samples: list[Sample] | dict[str, list[Sample]]
        if file := source.annotation_file:
            samples, images, path, seed = source.annotation, file.parent / "images", file, 0
        elif path.suffix.lower() in SUFFIXES:
            rows, present, keys = _read_table(path)
            if not keys["report"] and ("finding_labels" in present or label_columns(path, present)):
                rows = labelled.as_manifest(rows, present, bool(keys["images"]), path)
                return self._labelled(rows, path)
            samples = _read_manifest(rows, path, options.split_column, "id", "images", "report")
            images, seed = path.parent, options.seed
        else:
            raise InputError(f"{path} is not a manifest: a .csv, .tsv or .jsonl file")
        # Divided before any study is left out, so that each target has the same split.
        splits, is_drawn = in_splits(samples, seed, self.unsplit_is_test)
        splits = with_context(splits, options.sections, options.frontal_first, path)
        dataset = self.dataset(splits, images, origin=path, max_views=options.max_views)
        return replace(dataset, drawn_split=is_drawn)

    def _labelled(self, rows: list[Row], path: Path) -> Dataset:
        """Nothing can be trained without reports, so a split's other parts are left out."""
        options = self.options
        samples = _read_manifest(rows, path, options.split_column, "id", "images")
        present, keys = _columns(rows, path)
        columns = label_columns(path, present)
        for label, column in columns.items():
            if not any(_text(row.get(column)) for _, row in rows):
                _log.warning(f"{label} is blank throughout {path}, so it counts as always absent")
        values = {
            read_id(row[1].get(keys["id"]), ""): [
                label_value(path, row, c) for c in columns.values()
            ]
            for row in rows
        }
        if isinstance(samples, dict):  # an id that is in two parts would take the wrong labels
            if twice := repeated(row.id for part in samples.values() for row in part):
                raise InputError(f"{path} has {len(twice)} repeated ids: {first_few(twice)}")
            samples = samples.get("test", [])
        test = with_context({"test": samples}, "report", options.frontal_first, path)
        splits = make_splits(test, str(path), path.parent, options.max_views, has_reports=False)
        truth = Truth.of(list(columns), [values[name] for name in splits["test"].ids])
        return Dataset(self.name, splits, truth=truth)


def _read_manifest(
    rows: list[Row], path: Path, split_column: str, *needed: str
) -> list[Sample] | dict[str, list[Sample]]:
    """The samples by split, or in one list if the manifest has no split."""
    present, keys = _columns(rows, path, *needed)
    sections = [key for key in SECTIONS if key in present]
    further = [key for key in present if key not in (*keys.values(), *sections, "study_id")]
    column = find_split_column([row for _, row in rows], further, split_column, path)
    further = [key for key in further if key not in (column, "split")]
    samples: dict[str, list[Sample]] = {}
    for line, row in rows:
        place = f"{path}, {line}"
        sample = Sample(
            read_id(row.get(keys["id"]), place),
            read_report(row, ["report"], place) if keys["report"] == "report" else "",
            _images(row.get(keys["images"]), place),
            read_id(row.get("study_id"), place) if "study_id" in present else None,
            read_id(row.get(keys["patient"]), place, "patient") if keys["patient"] else None,
            _attributes(row, further, sections, place),
        )
        split = split_name(row.get(column)) if column else "all"
        if split is None:
            given = str(row.get(column or "", "")).strip()
            raise InputError(f"{place}: {unknown('split', given, SPLITS)}")
        samples.setdefault(split, []).append(sample)
    return samples if column else samples["all"]


def read_unreported(path: Path) -> list[Sample]:
    """A manifest's studies as they are before they are read: whatever reports it has are unused.

    Its column `prior_report` is kept as an attribute.
    """
    rows, present, keys = _read_table(path, "id", "images")
    reason, view = (_first_of(_NAMES[field], present) for field in ("indication", "view"))
    samples = []
    for line, row in rows:
        place = f"{path}, {line}"
        if not (images := _images(row.get(keys["images"]) or "", place)):
            raise InputError(f"{place}: the study has no image")
        written, prior, *reports = (
            read_report({key: row.get(key)}, [key], place)
            for key in (reason, "prior_report", *_COLUMNS["report"])
        )
        positions = _positions({**attributes_of(row, [view]), **view_lists(row)}.get(view, ""))
        sample = Sample(
            read_id(row.get(keys["id"]), place),
            "",
            [path.parent / image for image in images],
            attributes={"prior_report": prior},
            positions=positions if len(positions) == len(images) else (),
            indication=safe_indication(written, *reports),
        )
        samples.append(sample)
    if twice := repeated(sample.id for sample in samples):
        raise InputError(
            f"{path} has {len(twice)} repeated ids: {first_few(twice)}; "
            "give each study one row, with its images divided by ;"
        )
    return samples


def _read_table(path: Path, *needed: str) -> tuple[list[Row], list[str], dict[str, str]]:
    rows = read_rows(path, _KNOWN, True)
    if not rows:
        raise InputError(f"{path} holds no studies")
    return rows, *_columns(rows, path, *needed)


def _columns(rows: list[Row], path: Path, *needed: str) -> tuple[list[str], dict[str, str]]:
    """The rows' columns, and what each of `_COLUMNS` is called there, or ""."""
    present = list(dict.fromkeys(key for _, row in rows for key in row))
    keys = {key: _first_of(names, present) for key, names in _COLUMNS.items()}
    for key in needed:
        if not keys[key]:
            raise InputError(f"{path} has no {key} column among {first_few(present, 8)}")
    return present, keys


def _first_of(names: Iterable[str], present: Collection[str]) -> str:
    return next((name for name in names if name in present), "")


def _positions(cell: str) -> tuple[str, ...]:
    return tuple(part.strip(" '\"[]") for part in _BETWEEN_VIEWS.split(cell))


def _attributes(
    row: dict[str, Any], further: list[str], sections: list[str], place: str
) -> Mapping[str, str]:
    """With the sections among them, for `with_context` to take out."""
    texts = {key: read_report({key: row.get(key)}, [key], place) for key in sections}
    return {**attributes_of(row, further), **view_lists(row), **texts}


def _images(value: Any, place: str) -> list[str]:
    if isinstance(value, str) and value.strip().startswith("["):  # a list, as pandas writes one
        with suppress(ValueError, SyntaxError):
            value = literal_eval(value.strip())
    names = re.split("[;|\n]", value) if isinstance(value, str) else value
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"{place}: images must be a list of paths, or paths divided by ; or |")
    return [name.strip().replace("\\", "/") for name in names if name.strip()]


def with_context(
    splits: Mapping[str, Sequence[Sample]], sections: str, reorder: bool, origin: Path
) -> Mapping[str, Sequence[Sample]]:
    """The samples with what their attributes say. The sections are attributes no longer.

    `sections` may be "report": the samples' own text, or where none has any, the first section.
    """
    every = [row for rows in splits.values() for row in rows]
    written_keys = dict.fromkeys(key for row in every for key in row.attributes)
    present = {column_key(key): key for key in written_keys}
    keys = {field: present.get(_first_of(names, present), "") for field, names in _NAMES.items()}
    if sections == "report" and not any(row.report for row in every):
        sections = next(filter(keys.get, SECTIONS), sections)
        if sections == "impression":
            _log.info(f"{origin} has no report and no findings, so the impression is the target")
    for field in (*sections.split("+"), *(["view"] if reorder else [])):
        if field != "report" and not keys[field]:
            raise InputError(f"{origin} has no {field} column, which the dataset's options need")
    if not any(keys.values()):
        return splits
    order = _dates((row.attributes.get(keys["date"], "") for row in every), origin)
    own_text = {keys[field] for field in SECTIONS}
    uneven, quoting = [], []

    def completed(row: Sample) -> Sample:
        findings, impression, written, view, date = (
            row.attributes.get(key, "") if key else "" for key in keys.values()
        )
        if len(written) > MAX_CHARACTERS:
            raise InputError(
                f"{origin}: the indication of {row.id!r} is over the "
                f"{MAX_CHARACTERS:,} character limit"
            )
        indication = safe_indication(written, row.report, findings, impression)
        if indication.split() != written.split() and any(map(str.isalnum, written)):
            quoting.append(row.id)
        positions = _positions(view)
        if any(positions) and len(positions) != len(row.images):
            uneven.append(row.id)
        row = row._replace(
            report=row.report if sections == "report" else target(findings, impression, sections),
            attributes={k: text for k, text in row.attributes.items() if k not in own_text},
            positions=positions if any(positions) and len(positions) == len(row.images) else (),
            indication=indication,
            date=order.get(date, ""),
        )
        return frontal_first(row) if reorder else row

    done = {name: list(map(completed, rows)) for name, rows in splits.items()}
    if uneven:
        fault = f"{origin}: {len(uneven):,} studies have not one view for each image"
        if reorder:
            raise InputError(f"{fault}, which frontal_first needs: {first_few(uneven)}")
        _log.warning(f"{fault}, so their views are not used: {first_few(uneven)}")
    if reorder and not any(
        is_frontal(view) for rows in done.values() for row in rows for view in row.positions
    ):
        raise InputError(f"{origin} has no view called PA, AP or frontal, for frontal_first")
    if quoting:
        _log.warning(
            f"{origin}: {len(quoting):,} indications run into their study's own report or quote "
            f"it, so they are cut or left out: {first_few(quoting)}"
        )
    if sections == "report":
        return done
    texts = ((r.id, [r.report, *(r.attributes.get(key, "") for key in own_text)]) for r in every)
    if bare := [name for name, own in texts if not any(map(str.strip, own))]:
        raise InputError(f"{origin}: {len(bare)} studies have no report: {first_few(bare)}")
    return with_text(done, sections, origin)


def _dates(written: Iterable[str], origin: Path) -> dict[str, str]:
    try:
        return sortable(written)
    except ValueError as error:
        _log.warning(f"{origin}: the dates are not used to find prior studies, since {error}")
        return {}


def find_split_column(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], wanted: str, path: Path
) -> str | None:
    """Which of `columns` holds the split. `wanted` is the user's `split_column` option."""
    if wanted == "none":
        return None
    if wanted:
        if column_key(wanted) not in columns:
            raise InputError(f"{path} has no {wanted} column among {first_few(columns, 8)}")
        return column_key(wanted)
    if "split" in columns and any(_text(row.get("split")) for row in rows):
        return "split"
    values = {column: sorted({_text(row.get(column)) for row in rows}) for column in columns}
    values = {c: own for c, own in values.items() if any(own) and len(own) <= _MOST_VALUES}
    names = {column: set(map(split_name, own)) for column, own in values.items()}
    # "valid" or "dev" alone may describe something else, so a split must have a test part.
    certain = [column for column, own in names.items() if "test" in own and None not in own]
    if len({tuple(split_name(row.get(column)) for row in rows) for column in certain}) > 1:
        raise InputError(
            f"{path} has different splits in the columns {first_few(certain)}; "
            "choose one with --dataset custom:split_column=NAME"
        )
    if certain:
        _log.warning(
            f"the split is read from the column {certain[0]!r} of {path}; "
            "--dataset custom:split_column=none ignores it"
        )
        return certain[0]
    for column, own in values.items():
        words = " ".join([column, *(value for value in own if len(value) < 20)])
        if any(names[column]) or _SUGGESTIVE.search(words):
            _log.warning(
                f"the column {column!r} of {path} may be a split, but it holds "
                f"{first_few([value[:20] for value in own], 4)} and is NOT used; "
                "for that, each row must say train, val or test"
            )
    return None


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip().lower()
