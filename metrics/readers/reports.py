"""References and predictions from users' files, with an account of how they were read."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few, repeated
from metrics.readers.columns import (
    FLAGS,
    NEARLY_ALL,
    candidates,
    choose_column,
    is_prompt,
    plain,
)
from metrics.readers.markup import find_markup, strip_markup
from metrics.readers.matching import Key, Match, find_keys, match_rows, named_key
from metrics.readers.names import IDS, PATIENTS, Side, role
from metrics.readers.table import Table, read_table, split_names
from metrics.readers.table import read_id as read_id
from metrics.readers.table import read_report as read_report
from metrics.readers.table import read_rows as read_rows

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """The options of the same names. What is left out is decided from the files."""

    column: str | None = None
    reference_column: str | None = None
    id_column: str | None = None
    reference_id_column: str | None = None
    by_order: bool = False
    strip_markup: bool = False
    split: str = "test"
    keep_markup: bool = False

    def table(self, path: Path, split: str | None = None) -> Table:
        options = (self.column, self.reference_column, self.id_column, self.reference_id_column)
        named = [name for option in options for name in split_names(option)]
        return read_table(path, named, split or self.split)


@dataclass(frozen=True)
class Source:
    """Where one side's reports came from."""

    name: str
    column: str | None
    markup: dict[str, int] = field(default_factory=dict)
    """How many reports held each kind."""
    stripped: bool = False

    @property
    def place(self) -> str:
        return f"column {self.column!r} of {self.name}" if self.column else self.name

    def as_json(self) -> dict[str, Any]:
        return {"source": self.name, "column": self.column, "markup": self.markup}


@dataclass(frozen=True)
class References:
    """One side, against which any number of systems can be read."""

    texts: list[str]
    source: Source
    keys: list[Key]
    ids: list[str] | None = None
    studies: list[str] | None = None
    patients: list[str] | None = None
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """What a file of references can be sliced by."""
    id_named: bool = False
    """Whether the user chose the id column, which is then the only key."""
    beside: Table | None = None
    """Their file, if it holds predictions too."""


@dataclass(frozen=True)
class Predictions:
    """A system's reports in the order of the references, and how they were matched."""

    texts: list[str]
    source: Source
    match: Match | None
    same_file: bool

    def __str__(self) -> str:
        if not self.match:
            how = "beside their references" if self.same_file else "matched by order"
            return f"{self.source.place}, {how}"
        return f"{self.source.place}, matched by {self.match} {self.match.spelling or ''}".rstrip()

    def as_json(self) -> dict[str, Any]:
        match = self.match
        return self.source.as_json() | {
            "matched_by": "id" if match else "row" if self.same_file else "order",
            "id_column": match.ours.name if match else None,
            "reference_id_column": match.theirs.name if match else None,
            "ids_compared": (match.spelling or "as written") if match else None,
        }


@dataclass(frozen=True)
class Reports:
    """One column of a file as it is written, such as a run's own predictions."""

    path: Path
    texts: list[str]
    ids: list[str] | None
    """None if the file has only an order."""

    def aligned(self, ids: Sequence[str]) -> list[str]:
        """The texts in the order of `ids`: by id where there are ids, else row for row."""
        ours = [Key("id", self.ids)] if self.ids else []
        match = match_rows(ours, [Key("id", list(ids))], self.path, named=True)
        texts = self.texts if any(self.texts[len(ids) :]) or match else self.texts[: len(ids)]
        return _in_order(texts, match, len(ids), self.path)


def read_reports(
    path: Path, side: Side = "prediction", column: str | None = None, id_column: str | None = None
) -> Reports:
    """Read CSV, TSV, Excel, JSON, JSON Lines, or any other file as one report to a line.

    `column` may join several with "+", as in "findings+impression".
    """
    table = Reading(column, id_column=id_column).table(path)
    texts = table.texts(choose_column(table, side, column).columns)
    key = _id_column(table, id_column)
    return Reports(path, texts, table.ids(key) if key else None)


def read_alone(path: Path, reading: Reading) -> tuple[list[str], Source]:
    """A file's predictions, or its references if it has nothing else."""
    table, column = reading.table(path), reading.column
    _id_column(table, reading.id_column)
    if not column and not candidates(table, "prediction"):
        references = candidates(table, "reference")
        column = references[0] if len(references) == 1 else None
    columns = choose_column(table, "prediction", column).announced()
    return _read_side(table, columns, "prediction", reading)


def dataset_references(
    title: str, texts: list[str], ids: list[str], studies: list[str]
) -> References:
    """The references of a dataset's split."""
    keys = [Key("id", ids), Key("report", [text.strip() for text in texts])]
    if studies != ids and len(set(studies)) == len(studies):
        keys.insert(1, Key("study_id", studies))
    return References(texts, Source(title, None), keys, ids, studies)


def read_references(path: Path, reading: Reading) -> References:
    """The references in a file of their own."""
    return _references(reading.table(path), reading)


def read_own_references(path: Path, reading: Reading) -> References | None:
    """The references that stand beside the predictions in one file, if it has any."""
    table = reading.table(path)
    taken = choose_column(table, "prediction", reading.column, both_sides=True).columns
    roles = {role(name) for name in candidates(table, "reference") if name not in taken}
    # A column such as "report" is the references only beside what are plainly predictions.
    are_predictions = reading.column or role(taken[0]) in ("prediction", "output")
    if (
        reading.reference_column
        or "reference" in roles
        or (are_predictions and roles & {"report", "label"})
    ):
        return _references(table, reading, taken)
    return None


def read_predictions(path: Path, references: References, reading: Reading) -> Predictions:
    """The predictions in a file, in the order of the references."""
    beside, count = references.beside, len(references.texts)
    table = beside if beside and beside.path == path else reading.table(path)
    same_file = table is beside
    if table.doubtful_header and len(table.without_trailing_blanks(count).rows) == count + 1:
        _log.info(f"note: {path} has a line too many, so {table.doubtful_header!r} is its header")
        table = table.with_header()
    table = table.without_trailing_blanks(count)
    choice = choose_column(table, "prediction", reading.column, references.texts, same_file)
    texts, source = _read_side(table, choice.announced(), "prediction", reading)
    match = None
    if not (reading.by_order or same_file):
        match = _match(table, choice.columns, references, reading)
    texts = _in_order(texts, match, count, path)
    _warn_of_copies(source, texts, references.texts)
    if not same_file and not reading.by_order and (not match or match.is_weak):
        _check_own_references(table, match, references)
    return Predictions(texts, source, match, same_file)


def _references(whole: Table, reading: Reading, taken: Sequence[str] = ()) -> References:
    """`taken` are the file's columns of predictions, if it holds both sides."""
    table = whole.without_trailing_blanks()
    choice = choose_column(table, "reference", reading.reference_column, taken=taken)
    texts, source = _read_side(table, choice.announced(), "reference", reading)
    named = named_key(table, reading.reference_id_column or reading.id_column)
    if not named and (option := reading.reference_id_column or (taken and reading.id_column)):
        raise table.lacks(option)
    name = named.name if named else _id_column(table)
    ids = table.ids(name) if name else None
    if ids and (twice := repeated(ids)):
        raise InputError(
            f"{table.path} has {len(twice)} repeated ids: {first_few(twice)}; "
            f"if {name!r} is not the id, name it with --reference-id-column"
        )
    return References(
        texts,
        source,
        [named] if named else find_keys(table, taken),
        ids,
        studies=table.ids("study_id") if "study_id" in table.names else None,
        patients=_patients(table),
        columns={name: [row.get(name) for _, row in table.rows] for name in table.names},
        id_named=bool(named),
        beside=whole if taken else None,
    )


def _id_column(table: Table, option: str | None = None) -> str | None:
    if named := named_key(table, option):
        return named.name
    if option and len(table.names) > 1:
        raise table.lacks(option)
    return next((name for name in IDS if name in table.names), None)


def _in_order(texts: list[str], match: Match | None, count: int, path: Path) -> list[str]:
    if match:
        return [texts[row] for row in match.rows]
    if len(texts) != count:
        raise InputError(
            f"{path} has {len(texts)} reports for {count} references, "
            "and without ids on both sides they must match row for row"
        )
    return texts


def _patients(table: Table) -> list[str] | None:
    """A row that names no patient is a patient of its own, or its study's."""
    name = next((name for name in PATIENTS if name in table.names), None)
    if name is None:
        return None
    studies = table.cells("study_id")
    return [
        patient or f"unknown {studies[row] or row}" for row, patient in enumerate(table.cells(name))
    ]


def _read_side(
    table: Table, columns: list[str], side: Side, reading: Reading
) -> tuple[list[str], Source]:
    """The chosen reports in the file's order, stripped of markup if `reading` asks for that."""
    texts = table.texts(columns)
    if first := table.doubtful_header:
        _log.warning(
            f"the first line of {table.path}, {first!r}, is read as a report; "
            f"if it is a header, name it with {FLAGS[side]}"
        )
    start = table.rows[0][0]
    if len(table.names) == 1 and start.startswith("line") and start not in ("line 1", "line 2"):
        _log.info(f"note: the reports in {table.path} start at {start}, below a title and a header")
    asked = [n for n in table.names if n not in columns and is_prompt(table, n)]
    asked = [name for name in asked if table.is_text(name)]
    prompts = table.cells(asked[0]) if asked else [""] * len(texts)
    marked = [found for found in map(find_markup, texts, prompts) if found]
    counts = dict(Counter(kind for found in marked for kind in found))
    share = f"{len(marked):,} of the {len(texts):,} reports in {table.path}"
    kinds = ", ".join(f"{kind} in {count:,}" for kind, count in counts.items())
    if counts and reading.strip_markup:
        texts = list(map(strip_markup, texts, prompts))
        _log.info(f"note: markup was stripped from {share} ({kinds})")
    elif counts:
        _log.warning(
            f"{share} hold markup, which is read as text ({kinds}); --strip-markup removes it"
        )
    return texts, Source(str(table.path), "+".join(columns) or None, counts, reading.strip_markup)


def _match(
    table: Table, columns: list[str], references: References, reading: Reading
) -> Match | None:
    named = named_key(table, reading.id_column)
    serves_references = references.id_named and not reading.reference_id_column
    if reading.id_column and not named and not serves_references and len(table.names) > 1:
        raise table.lacks(reading.id_column)
    ours = [named] if named else find_keys(table, columns)
    theirs = references.keys
    # A side with nothing like an id can only go by order, whatever the other side names.
    has_ids = [
        is_named or any(key.looks_like_ids for key in keys)
        for is_named, keys in ((bool(named), ours), (references.id_named, theirs))
    ]
    if ours and ours[0].name in IDS and all(has_ids):
        table.ids(ours[0].name)  # names the line of a missing id
    is_named = bool(named) or references.id_named
    match = match_rows(ours, theirs, table.path, is_named and all(has_ids))
    if match and (is_named or not (match.ours.counts_rows and match.theirs.counts_rows)):
        return match
    # Row numbers say no more than the order does, so other ids that failed to match are a worry.
    unused = [
        [key.name for key in keys if key.looks_like_ids and not (match and key.counts_rows)]
        for keys in (ours, theirs)
    ]
    agree = any(a.values == b.values and a.name in unused[0] for a in ours for b in theirs)
    if all(unused) and not agree:
        _log.warning(
            f"{unused[0][0]!r} in {table.path} does not hold the ids of the references' "
            f"{unused[1][0]!r}, so rows are matched by order; confirm that with --match-by-order, "
            "or name the ids with --id-column"
        )
    elif not match and any(has_ids) and not agree:
        _log.info(
            f"note: only one side has ids, so {table.path} is matched to the references by order"
        )
    return match


def _check_own_references(table: Table, match: Match | None, references: References) -> None:
    """A file's own copy of the references shows whether its rows are in their order."""
    for name in table.names:
        if role(name) == "reference" and table.is_text(name):
            cells = table.cells(name)
            own = [plain(cells[row]) for row in (match.rows if match else range(len(cells)))]
            wanted = list(map(plain, references.texts))
            if own != wanted and sorted(own) == sorted(wanted):
                raise InputError(
                    f"{table.path}: {name!r} holds the references in another order; name the ids "
                    "with --id-column, or score against that column by giving no other references"
                )


def _warn_of_copies(source: Source, texts: list[str], references: list[str]) -> None:
    pairs = list(zip(texts, references, strict=True))
    # A sample first, since nearly every file is clear of this.
    for rows, share in ((pairs[:: max(1, len(pairs) // 200)], 0.5), (pairs, NEARLY_ALL)):
        same = sum(a == b or plain(a) == plain(b) for a, b in rows)
        if same < share * len(rows):
            return
    _log.warning(
        f"{same:,} of the {len(pairs):,} predictions in {source.name} are the same as their "
        f"references; if {source.place} is the ground truth, name the predictions with --column"
    )
