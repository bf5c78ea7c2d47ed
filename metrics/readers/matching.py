"""Which row of the predictions belongs to each reference."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from metrics.base.errors import InputError, first_few, repeated
from metrics.readers.keys import SPELLINGS, Key
from metrics.readers.names import IDS, INDEX, names_an_id

_FLAGS = "name the ids with --id-column and --reference-id-column"


@dataclass(frozen=True)
class Match:
    """Two columns with the same distinct values, as written or in one of `SPELLINGS`."""

    ours: Key
    theirs: Key
    spelling: str | None = None

    @property
    def rows(self) -> list[int]:
        """The predictions' row for each reference."""
        places = {value: row for row, value in enumerate(self.ours.values)}
        return [places[value] for value in self.theirs.values]

    @property
    def is_weak(self) -> bool:
        """Row numbers agree between any two files of one length."""
        both_count = self.ours.counts_rows and self.theirs.counts_rows
        return both_count or self.ours.is_index or self.theirs.is_index

    def __str__(self) -> str:
        if self.ours.name == self.theirs.name:
            return repr(self.ours.name)
        return f"{self.ours.name!r} = {self.theirs.name!r}"


def id_faults(ours: Sequence[str], theirs: Sequence[str]) -> str:
    """The repeated, missing and extra ids among `ours`, or "" if there are none."""
    have, wanted = set(ours), set(theirs)
    if len(have) < len(ours):
        twice = repeated(ours)
        return f"{len(twice)} repeated ids: {first_few(twice)}"
    missing = [name for name in theirs if name not in have]
    extra = [name for name in ours if name not in wanted]
    return ", ".join(
        f"{len(names)} {kind} ({first_few(names)})"
        for kind, names in (("missing", missing), ("extra", extra))
        if names
    )


def match_rows(ours: list[Key], theirs: list[Key], path: Path, named: bool = False) -> Match | None:
    """The columns that pair the rows of `path` with the references, or None to go by order.

    `named` says that the user chose a side's only key, so that order will not do.
    """
    found = _matches(ours, theirs)
    if all(match.is_weak for match in found):
        found += _loose_matches(ours, theirs)
    if all(match.is_weak for match in found) and not (named and found):
        _refuse_near_matches(ours, theirs, path, named, bool(found))
    if not found:
        return None
    # An index gives way to any other id, and a column prefers its namesake.
    found = [m for m in found if not (m.ours.is_index or m.theirs.is_index)] or found
    namesakes = {match.ours.name for match in found if match.ours.name == match.theirs.name}
    found = [
        match
        for match in found
        if match.ours.name == match.theirs.name
        or not {match.ours.name, match.theirs.name} & namesakes
    ]
    best = min(found, key=lambda match: match.is_weak)
    rows = best.rows
    if rivals := [match for match in found if match is not best and match.rows != rows]:
        raise InputError(
            f"{path}: the id columns disagree, since {best} and {rivals[0]} pair its rows with "
            f"different references; {_FLAGS}"
        )
    numbering = [key for key in (best.ours, best.theirs) if key.is_index and key.counts_rows]
    is_shared = best.ours.name == best.theirs.name != INDEX
    if numbering and not named and not is_shared and rows != sorted(rows):
        raise InputError(
            f"{path}: {numbering[0].name!r} may be ids or only row numbers, and {best} changes "
            f"the order; {_FLAGS}, or give --match-by-order"
        )
    return best


def _matches(ours: list[Key], theirs: list[Key], spelling: str | None = None) -> list[Match]:
    return [
        Match(a, b, spelling)
        for a, b in product(ours, theirs)
        if a.is_unique and b.is_unique and a.distinct == b.distinct
    ]


def _respelt(ours: list[Key], theirs: list[Key], spelling: str) -> tuple[list[Key], list[Key]]:
    ours, theirs = ([key for key in keys if not key.is_sentences] for keys in (ours, theirs))
    if not (ours and theirs):
        return [], []
    return [key.spelt(spelling) for key in ours], [key.spelt(spelling) for key in theirs]


def _loose_matches(ours: list[Key], theirs: list[Key]) -> list[Match]:
    if not (ours and theirs) or len(ours[0].values) != len(theirs[0].values):
        return []
    for spelling in SPELLINGS:
        found = _matches(*_respelt(ours, theirs, spelling), spelling)
        if found := [match for match in found if not match.is_weak]:
            return found
    return []


def _refuse_near_matches(
    ours: list[Key], theirs: list[Key], path: Path, named: bool, numbered: bool
) -> None:
    """Order and row numbers are not trusted beside columns that contradict them."""
    if not (ours and theirs):
        return
    for spelling in (None, *SPELLINGS):
        sides = _respelt(ours, theirs, spelling) if spelling else (ours, theirs)
        for a, b in product(*sides):
            is_match = a.values == b.values or (
                a.is_unique and b.is_unique and a.distinct == b.distinct
            )
            counting = a.counts_rows or b.counts_rows
            if not is_match and not (numbered and counting) and _overlap(a, b):
                raise _differ(a, b, path)
    for a, b in product(ours, theirs):
        indexes = a.is_index and not (a.counts_rows or b.counts_rows)
        are_ids = a.name == b.name and (names_an_id(a.name) or indexes)
        if are_ids and not numbered and a.distinct != b.distinct:
            raise _differ(a, b, path)
    a, b = ours[0], theirs[0]
    if named or (a.name in IDS and b.name in IDS and not numbered):
        raise _differ(a, b, path)


def _overlap(a: Key, b: Key) -> bool:
    """Whether two columns share so many values that they must be the same thing."""
    if a.distinct == b.distinct:
        return Counter(a.values) == Counter(b.values) or a.looks_like_ids
    if len(a.distinct & b.distinct - {""}) < min(len(a.distinct), len(b.distinct)) / 2:
        return False
    if a.counts_rows or b.counts_rows:  # any small numbers fall among row numbers
        return a.looks_like_ids and b.looks_like_ids and not (a.counts_rows and b.counts_rows)
    return all(key.looks_like_ids or (key.is_varied and not key.is_sentences) for key in (a, b))


def _differ(ours: Key, theirs: Key, path: Path) -> InputError:
    if ours.is_sentences:
        return InputError(
            f"{path}: the text in {Match(ours, theirs)} shows that its rows are not in the "
            f"references' order; {_FLAGS}"
        )
    faults = id_faults(ours.values, theirs.values)
    return InputError(
        f"{path}: ids differ from the references' in {Match(ours, theirs)}: "
        f"{faults or 'they repeat among the references'}; {_FLAGS}, or give --match-by-order"
    )
