"""References and predictions from users' files, with an account of how they were read."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from metrics.readers.delimited import NO_NAME
from metrics.readers.markup import (
    LAYOUT,
    find_markup,
    have_headers,
    left_over,
    may_be_marked,
    without_markup,
    wrappings,
)
from metrics.readers.matching import (
    Key,
    Match,
    check_order,
    find_keys,
    loose_id,
    match_rows,
    named_key,
)
from metrics.readers.missing import why_missing
from metrics.readers.names import IDS, PATIENTS, Side, role
from metrics.readers.table import Table, read_table, split_names

_log = logging.getLogger(__name__)

Given = Path | Sequence[str]
"""A file, or the reports themselves."""
_LIST = Path("the list")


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
    """Whether texts are taken as they are written. The scorer still finds the missing."""

    def table(self, path: Given) -> Table:
        if not isinstance(path, Path):
            rows = [(f"item {n}", {NO_NAME: text}) for n, text in enumerate(path, 1)]
            if not rows:
                raise InputError("the list holds no reports")
            return Table(_LIST, rows)
        options = (self.column, self.reference_column, self.id_column, self.reference_id_column)
        named = [name for option in options for name in split_names(option)]
        return read_table(path, named, self.split)


@dataclass(frozen=True)
class Source:
    """Where one side's reports came from."""

    name: str
    column: str | None
    markup: dict[str, int] = field(default_factory=dict)
    """How many reports held each kind."""
    stripped: bool = False
    ids: list[str] | None = None
    """Of reports that are read alone, if they have any."""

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
    missing: dict[str, str]
    """The ids whose text was no report and is now empty, each with `why_missing`."""
    copies: int
    """How many are the same as their references, or 0 if chance or training could explain that."""

    def __str__(self) -> str:
        how = "beside their references" if self.same_file else "matched by order"
        if self.match:
            how = f"matched by {self.match} {self.match.spelling or ''}".rstrip()
        if self.copies:
            how += f"; {self.copies:,} of the {len(self.texts):,} are copies of their references"
        return f"{self.source.place}, {how}"

    def as_json(self) -> dict[str, Any]:
        match = self.match
        return self.source.as_json() | {
            "matched_by": "id" if match else "row" if self.same_file else "order",
            "id_column": match.ours.name if match else None,
            "reference_id_column": match.theirs.name if match else None,
            "ids_compared": (match.spelling or "as written") if match else None,
            "missing": self.missing,
            "copies": self.copies,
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


def read_alone(path: Given, reading: Reading) -> tuple[list[str], Source]:
    """A file's predictions, or its references if it has nothing else."""
    table = reading.table(path)
    column = reading.column if isinstance(path, Path) else None
    key = _id_column(table, reading.id_column)
    if not column and not candidates(table, "prediction"):
        references = candidates(table, "reference")
        column = references[0] if len(references) == 1 else None
    columns = choose_column(table, "prediction", column).announced()
    texts, prompts = _read_side(table, columns, "prediction")
    texts, source = _cleaned(table, columns, texts, prompts, reading)
    return texts, replace(source, ids=table.cells(key) if key else None)


def dataset_references(
    title: str, texts: list[str], ids: list[str], studies: list[str]
) -> References:
    """The references of a dataset's split."""
    keys = [Key("id", ids), Key("report", [text.strip() for text in texts])]
    if studies != ids and len(set(studies)) == len(studies):
        keys.insert(1, Key("study_id", studies))
    return References(texts, Source(title, None), keys, ids, studies)


def read_references(path: Given, reading: Reading) -> References:
    """The references in a file of their own."""
    if not isinstance(path, Path):
        reading = replace(reading, reference_column=None, reference_id_column=None)
    return _references(reading.table(path).of_split(reading.split), reading)


def read_own_references(path: Path, reading: Reading) -> References | None:
    """The references that stand beside the predictions in one file, if it has any."""
    table = reading.table(path).of_split(reading.split)
    taken = choose_column(table, "prediction", reading.column, both_sides=True).columns
    roles = set(map(role, candidates(table, "reference", taken)))
    # A column such as "report" is the references only beside what are plainly predictions.
    are_predictions = reading.column or role(taken[0]) in ("prediction", "output")
    if (
        reading.reference_column
        or "reference" in roles
        or (are_predictions and roles & {"report", "label"})
    ):
        return _references(table, reading, taken)
    return None


def read_predictions(
    path: Given, references: References, reading: Reading, seen: Iterable[bool] | None = None
) -> Predictions:
    """The predictions in a file, in the order of the references. `seen` says which of those are
    training reports too."""
    beside, count = references.beside, len(references.texts)
    if not isinstance(path, Path):
        reading = replace(reading, column=None, by_order=True)
    table = beside if beside and isinstance(path, Path) and beside.path == path else None
    same_file, table = bool(table), table or reading.table(path)
    if len(table.rows) != count:
        table = table.of_split(reading.split)
    if table.doubtful_header and len(table.without_trailing_blanks(count).rows) == count + 1:
        _log.info(f"note: {path} has a line too many, so {table.doubtful_header!r} is its header")
        table = table.with_header()
    table = table if table.path == _LIST else table.without_trailing_blanks(count)
    choice = choose_column(table, "prediction", reading.column, references.texts, same_file)
    columns, match = choice.announced(), None
    raw, prompts = _read_side(table, columns, "prediction")
    if not (reading.by_order or same_file):
        match = _match(table, columns, references, reading)
    raw, prompts = (_in_order(each, match, count, table.path) for each in (raw, prompts))
    texts, source = _cleaned(table, columns, raw, prompts, reading, references.texts)
    missing = {}
    for row, before in enumerate(() if reading.keep_markup else raw):
        # Stripping can lay a refusal bare, and can take away the mark of an error.
        at_first = why_missing(before)
        if kind := "error" if at_first == "error" else why_missing(texts[row]):
            name = references.ids[row] if references.ids else str(row + 1)
            missing[name], texts[row] = at_first or kind, ""
    _warn_of_missing(source, missing, count)
    copies = _count_copies(source, texts, references.texts, seen)
    return Predictions(texts, source, match, same_file, missing, copies)


def _references(whole: Table, reading: Reading, taken: Sequence[str] = ()) -> References:
    """`taken` are the file's columns of predictions, if it holds both sides."""
    table = whole if whole.path == _LIST else whole.without_trailing_blanks()
    choice = choose_column(table, "reference", reading.reference_column, taken=taken)
    columns = choice.announced()
    texts, prompts = _read_side(table, columns, "reference")
    texts, source = _cleaned(table, columns, texts, prompts, reading, are_references=True)
    named = named_key(table, reading.reference_id_column or reading.id_column)
    option = reading.reference_id_column or (reading.id_column if taken else None)
    if option and not named:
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


def _read_side(table: Table, columns: list[str], side: Side) -> tuple[list[str], list[str]]:
    """The chosen reports in the file's order, and the prompts that they answer."""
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
    return texts, table.cells(asked[0]) if asked else [""] * len(texts)


def _cleaned(
    table: Table,
    columns: list[str],
    raw: list[str],
    prompts: list[str],
    reading: Reading,
    references: Sequence[str] = (),
    are_references: bool = False,
) -> tuple[list[str], Source]:
    """The reports without markup, but for what `references` have too, or may have."""
    source = Source(str(table.path), "+".join(columns) or None)
    rows = [row for row, text in enumerate(raw) if prompts[row] or may_be_marked(text)]
    if reading.keep_markup or not rows:
        return list(raw), source
    keep: list[str] = []
    if not reading.strip_markup:
        keep = [*LAYOUT] if are_references else ["section headers"] * have_headers(references)
    texts, removed, kept = list(raw), dict[int, list[str]](), list[list[str]]()
    for row in rows:
        texts[row], kinds = without_markup(raw[row], prompts[row])
        if kinds and not reading.strip_markup:
            shared = find_markup(references[row]) if references else []
            if spared := [kind for kind in kinds if kind in (*keep, *shared)]:
                texts[row], kinds = without_markup(raw[row], prompts[row], spared)
                kept.append(spared)
        removed |= {row: kinds} if kinds else {}
    if removed:
        _log.info(f"note: markup was stripped from {_tally(removed.values(), source, len(raw))}")
    if kept and are_references:
        _log.warning(
            f"markup is read as text in {_tally(kept, source, len(raw))}, as references may "
            "have it; --strip-markup removes it from both sides"
        )
    counts = Counter(kind for kinds in (*removed.values(), *kept) for kind in kinds)
    if not are_references:
        reasoned = {row for row, kinds in removed.items() if "reasoning blocks" in kinds}
        _refuse_unclear(_unclear(raw, texts, references, reasoned), source, reading.strip_markup)
    return texts, replace(source, markup=dict(counts), stripped=bool(removed))


def _tally(marked: Collection[list[str]], source: Source, count: int) -> str:
    counts = Counter(kind for kinds in marked for kind in kinds)
    kinds = ", ".join(f"{kind} in {number:,}" for kind, number in counts.items())
    return f"{len(marked):,} of the {count:,} reports in {source.name} ({kinds})"


def _unclear(
    raw: list[str], texts: list[str], references: Sequence[str], reasoned: Collection[int]
) -> list[tuple[str, str]]:
    """What cannot be told from the report, with its text. Reasoning that was cut off is emptied."""
    unclear = []
    for row, text in enumerate(texts):
        if not (kind := may_be_marked(raw[row]) and left_over(text, raw[row])) or why_missing(text):
            continue
        # The model marks where its reasoning ends, and here it never got there.
        if kind.startswith("reasoning") and reasoned and row not in reasoned:
            texts[row] = ""
        else:
            unclear.append((kind, text[:40]))
    found = wrappings(raw, texts, references)
    return unclear or [("a mark or line that is no part of a report", text[:40]) for text in found]


def _refuse_unclear(unclear: list[tuple[str, str]], source: Source, lenient: bool) -> None:
    if not unclear:
        return
    fault = (
        f"{len(unclear):,} of the reports in {source.name} hold {unclear[0][0]}, as in "
        f"{unclear[0][1]!r}"
    )
    if not lenient:
        raise InputError(
            f"{fault}; remove that from the file, or give --strip-markup to strip what can be "
            "stripped and read the rest as text"
        )
    _log.warning(f"{fault}, which is read as text")


def _match(
    table: Table, columns: list[str], references: References, reading: Reading
) -> Match | None:
    named = named_key(table, reading.id_column)
    serves_references = references.id_named and not reading.reference_id_column
    if reading.id_column and not named and not serves_references and len(table.names) > 1:
        raise table.lacks(reading.id_column)
    ours = [named] if named else find_keys(table, columns)
    theirs, count = references.keys, len(references.texts)
    if named and named.row_numbers and len(named.values) == count and not references.id_named:
        # Unless the references have the same numbers, or numbers of their own, these count rows.
        numbers = set(map(loose_id, named.values))
        is_numbered = any(key.row_numbers and key.values[0].isdigit() for key in theirs)
        if not (is_numbered or any(set(map(loose_id, key.values)) == numbers for key in theirs)):
            return Match(named, named.row_numbers)
    # A side with nothing like an id can only go by order, whatever the other side names.
    has_ids = [
        is_named or any(key.looks_like_ids for key in keys)
        for is_named, keys in ((bool(named), ours), (references.id_named, theirs))
    ]
    if ours and ours[0].name in IDS and all(has_ids):
        table.ids(ours[0].name)  # names the line of a missing id
    is_named = bool(named) or references.id_named
    match = match_rows(ours, theirs, table.path, is_named and all(has_ids))
    if (match and is_named) or len(table.rows) != count:
        return match
    return check_order(table, columns, ours, theirs, references.texts, match)


def _warn_of_missing(source: Source, missing: dict[str, str], count: int) -> None:
    names: dict[str, list[str]] = {}
    for name, kind in missing.items():
        names.setdefault(kind, []).append(name)
    if names:
        kinds = "; ".join(
            f"{kind} in {len(own):,}: {first_few(own)}" for kind, own in names.items()
        )
        _log.warning(
            f"{len(missing):,} of the {count:,} predictions in {source.name} are missing, and are "
            f"scored as empty ({kinds})"
        )


def _count_copies(
    source: Source, texts: list[str], references: list[str], seen: Iterable[bool] | None
) -> int:
    """An honest system matches a reference about as often as it would match another study's. It
    may do better on the references that it was trained on, so those count only if nearly all do."""
    pairs = list(zip(map(plain, texts), map(plain, references), strict=True))
    nearly_all, which = NEARLY_ALL * len(pairs), "their references"
    if seen is not None and _matches(pairs) < nearly_all:
        pairs = [pair for pair, is_seen in zip(pairs, seen, strict=True) if not is_seen]
        which += " and are no training reports"
    same, frequency = _matches(pairs), Counter(theirs for _, theirs in pairs)
    chance = (sum(frequency[ours] for ours, _ in pairs if ours) - same) / max(1, len(pairs) - 1)
    if same < min(nearly_all, max(2, 0.02 * len(pairs) + 3 * chance)):
        return 0
    _log.warning(
        f"{same:,} of the {len(texts):,} predictions in {source.name} are the same as {which}, "
        f"where the references' own repeats would explain about {chance:.0f}; the model may have "
        f"seen them, or if {source.place} is the ground truth, name the predictions with --column"
    )
    return same


def _matches(pairs: list[tuple[str, str]]) -> int:
    return sum(bool(ours) and ours == theirs for ours, theirs in pairs)
