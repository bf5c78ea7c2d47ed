"""Predictions read against references, with an account of what was read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError
from metrics.readers.columns import NEARLY_ALL, choose_column, plain
from metrics.readers.keys import find_keys, named_key
from metrics.readers.matching import Match, match_rows
from metrics.readers.names import IDS, role
from metrics.readers.reading import Reading, Source, read_side
from metrics.readers.references import References
from metrics.readers.table import Table


@dataclass(frozen=True)
class Account:
    """Where a system's predictions came from, and how they were matched to the references."""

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


def read_predictions(
    table: Table,
    references: References,
    reading: Reading,
    say: Callable[[str], None],
    same_file: bool = False,
) -> tuple[list[str], Account]:
    """The predictions in the order of the references, and how they were read and matched."""
    count = len(references.texts)
    if table.doubtful_header and len(table.without_trailing_blanks(count).rows) == count + 1:
        say(f"note: {table.path} has a line too many, so {table.doubtful_header!r} is its header")
        table = table.with_header()
    table = table.without_trailing_blanks(count)
    choice = choose_column(table, "prediction", reading.column, references.texts, same_file)
    texts, source = read_side(table, choice, "prediction", reading, say)
    match = None
    if not reading.by_order:
        match = _match(table, choice.columns, references, reading, say, same_file)
    if match:
        texts = [texts[row] for row in match.rows]
    elif len(texts) != count:
        raise InputError(
            f"{table.path} has {len(texts)} reports for {count} references, "
            "and without ids on both sides they must match row for row"
        )
    _warn_of_copies(table.path, source, texts, references.texts, say)
    if not same_file and not reading.by_order and (not match or match.is_weak):
        _check_own_references(table, match, references)
    return texts, Account(source, match, same_file)


def _match(
    table: Table,
    columns: list[str],
    references: References,
    reading: Reading,
    say: Callable[[str], None],
    same_file: bool,
) -> Match | None:
    named = named_key(table, reading.id_column)
    serves_references = references.id_named and not reading.reference_id_column
    if reading.id_column and not named and not serves_references and len(table.names) > 1:
        raise table.lacks(reading.id_column)
    if same_file:
        return None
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
        say(
            f"warning: {unused[0][0]!r} in {table.path} does not hold the ids of the references' "
            f"{unused[1][0]!r}, so rows are matched by order; confirm that with --match-by-order, "
            "or name the ids with --id-column"
        )
    elif not match and any(has_ids) and not agree:
        say(f"note: only one side has ids, so {table.path} is matched to the references by order")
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


def _warn_of_copies(
    path: Path, source: Source, texts: list[str], references: list[str], say: Callable[[str], None]
) -> None:
    pairs = list(zip(texts, references, strict=True))
    # A sample first, since nearly every file is clear of this.
    for rows, share in ((pairs[:: max(1, len(pairs) // 200)], 0.5), (pairs, NEARLY_ALL)):
        same = sum(a == b or plain(a) == plain(b) for a, b in rows)
        if same < share * len(rows):
            return
    say(
        f"warning: {same:,} of the {len(pairs):,} predictions in {path} are the same as their "
        f"references; if {source.place} is the ground truth, name the predictions with --column"
    )
