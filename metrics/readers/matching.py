"""Which row of a file belongs to each reference. All ids are matched here."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

from metrics.base.errors import InputError, first_few, repeated
from metrics.readers.columns import NEARLY_ALL, plain
from metrics.readers.markup import strip_markup
from metrics.readers.names import BATCH_IDS, IDS, INDEX, names_an_id, names_an_index, role
from metrics.readers.table import Table, split_names

_log = logging.getLogger(__name__)

Numbers = tuple[float, ...]
_EXTENSION = re.compile(r"(\.(png|jpe?g|dcm|dicom|tiff?|bmp|webp|txt|xml|npy|pt))+$", re.I)
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")
_IU_XRAY = re.compile(r"(?:^|[/\\])(?:(?:cxr)?(\d+)(?:_\d+)?_im-\d|cxr(\d+)(?:\.\w+)?$)", re.I)
_NUMBER = re.compile(r"s?0*(\d+)(\.0*)?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})(\.0|\D*)")
_FLAGS = "name the ids with --id-column and --reference-id-column"


def loose_id(value: str) -> str:
    """One spelling for 007, 7.0 and s7: MIMIC-CXR's study 7 lies in the folder s7."""
    return found[1] if (found := _NUMBER.fullmatch(value.lower())) else value.lower()


def _part(position: int) -> Callable[[str], str]:
    def part(value: str) -> str:
        parts = value.replace("\\", "/").split("/")
        return loose_id(_EXTENSION.sub("", parts[max(position, -len(parts))]))

    return part


def _folder_and_file(value: str) -> str:
    file = _part(-1)(value)
    return f"{_part(-2)(value)}/{file}" if "/" in value or "\\" in value else file


def _report_number(value: str) -> str:
    # Ours are CXR3030_IM-1405, NLM's CXR3030_IM-1405-1001.png, and Kaggle's 3030_IM-1405-1001.dcm.
    found = _IU_XRAY.search(value)
    return loose_id(found[1] or found[2]) if found else _part(-1)(value)


SPELLINGS: dict[str, Callable[[str], str]] = {
    "ignoring case, leading zeros and decimal points": loose_id,
    "as file names without folders or endings": _part(-1),
    "by the folder in each path": _part(-2),
    "by the last folder and the file in each path": _folder_and_file,
    "by IU-Xray's report number": _report_number,
}
"""Looser ways to compare ids, for when they differ as written."""


@dataclass(frozen=True)
class Key:
    """A column's name and cells."""

    name: str
    values: list[str]

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.values)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.values) and "" not in self.distinct

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it runs 0, 1, 2… or 1, 2, 3…, and so says no more than the order does."""
        return any(
            all(value == str(number) for number, value in enumerate(self.values, start))
            for start in (0, 1)
        )

    @cached_property
    def row_numbers(self) -> "Key | None":
        """Its values in rising order, if they number the rows as 2, 0, 1 or 02.png, 01.png do."""
        by_number, forms = {}, set()
        for value in self.values:
            found = _NUMBERED.fullmatch(value)
            if not found or int(found[2]) > len(self.values):
                return None
            by_number[int(found[2])] = value
            forms.add((found[1], found[3]))
        numbers = sorted(by_number)
        if len(forms) > 1 or 1 not in by_number or numbers[-1] - numbers[0] >= len(self.values):
            return None
        is_whole = len(numbers) == len(self.values)
        return Key("row number", [by_number[number] for number in numbers]) if is_whole else None

    @property
    def is_index(self) -> bool:
        return names_an_index(self.name) and self.values[0].isdigit()

    @cached_property
    def looks_like_ids(self) -> bool:
        """By its name, or since it holds codes. A column of bare numbers may be a measurement."""
        if names_an_id(self.name):
            return True
        start = self.values[:50]
        codes = all(re.fullmatch(r"\S+", v) and re.search(r"[^\d.:eE+-]", v) for v in start)
        return codes and self.is_varied and len(self.values) > 1

    @property
    def is_varied(self) -> bool:
        return len(self.distinct) >= 0.75 * len(self.values)

    @property
    def is_sentences(self) -> bool:
        return any(len(value.split()) > 3 for value in self.values[:50])

    @cached_property
    def _spelt(self) -> dict[str, "Key"]:
        return {}

    def spelt(self, spelling: str) -> "Key":
        """The same column in one of `SPELLINGS`."""
        if spelling not in self._spelt:
            self._spelt[spelling] = Key(self.name, list(map(SPELLINGS[spelling], self.values)))
        return self._spelt[spelling]


def find_keys(table: Table, skip: Collection[str] = ()) -> list[Key]:
    """The columns, other than `skip`, that tell many rows apart. Known ids come first."""
    keys = []
    for name in dict.fromkeys([*(name for name in IDS if name in table.names), *table.names]):
        if name in skip:
            continue
        sample = table.sample(name)
        if name not in IDS and not names_an_id(name) and any(map(_FRACTION.fullmatch, sample)):
            continue  # a probability or a time
        if name in IDS or len(set(sample)) > (1 if names_an_id(name) else len(sample) / 2):
            keys.append(Key(name, table.cells(name)))
    return keys


def named_key(table: Table, option: str | None) -> Key | None:
    """The column that an option names, or several joined with "+", if the table has them."""
    wanted = split_names(option)
    if not wanted or not set(wanted) <= set(table.names):
        return None
    return Key("+".join(wanted), table.ids("+".join(wanted)))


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


@dataclass(frozen=True)
class Found:
    """What one column of ids gives for each of the references' `names`."""

    column: str
    names: Sequence[str]
    values: list[set[Numbers]]

    @property
    def missing(self) -> list[str]:
        return list({n: 0 for n, own in zip(self.names, self.values, strict=True) if not own})

    @property
    def disputed(self) -> list[str]:
        return list({n: 0 for n, own in zip(self.names, self.values, strict=True) if len(own) > 1})


def _id_faults(ours: Sequence[str], theirs: Sequence[str]) -> str:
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


def check_order(
    table: Table,
    taken: Collection[str],
    ours: list[Key],
    theirs: list[Key],
    references: Sequence[str],
    match: Match | None,
) -> Match | None:
    """The match, once nothing in the file speaks against it. None stands for the order of rows.

    A file's own copy of the references shows whether its rows are rightly paired. Without one, the
    order is not trusted beside ids that found no partner, or beside shuffled row numbers. `taken`
    are the columns of the predictions.
    """
    texts = [name for name in table.names if name not in taken and table.is_text(name)]
    copies = [n for n in texts if role(n) in ("reference", "label")] or [
        name for name in texts if _same_reports(table.cells(name), references)
    ]
    numbered = [Match(key, key.row_numbers) for key in ours if key.row_numbers and not match]
    shuffled = [each for each in numbered if each.ours.values != each.theirs.values]
    for name in copies:
        cells = table.cells(name)
        verdicts = []
        for each in (match, *shuffled):
            own = [cells[row] for row in each.rows] if each else cells
            verdicts.append(_compare(own, references))
            if verdicts[-1] == "same":
                return each
        if verdicts[0] == "reordered":
            raise InputError(
                f"{table.path}: {name!r} holds the references in another order; name the ids "
                "with --id-column, or score against that column by giving no other references"
            )
    if match and not (match.ours.counts_rows and match.theirs.counts_rows):
        return match
    if shuffled:
        name = shuffled[0].ours.name
        raise InputError(
            f"{table.path}: {name!r} numbers its rows in another order than they stand in; give "
            f"--id-column {name} if it counts the references' rows, or else --match-by-order"
        )
    # Row numbers say no more than the order does, so other ids that failed to match are a worry.
    mine, others = (
        [key for key in keys if key.looks_like_ids and not key.counts_rows]
        for keys in (ours, theirs)
    )
    if any(a.values == b.values for a in mine for b in theirs):
        return match
    if (mine and others) or any(key.name in BATCH_IDS and not key.row_numbers for key in mine):
        raise InputError(
            f"{table.path}: {mine[0].name!r} holds {first_few(mine[0].values, 2)}, and the "
            f"references have no such ids; {_FLAGS}, or give --match-by-order"
        )
    if not match and any(key.looks_like_ids for key in (*ours, *theirs)):
        _log.info(f"note: only one side has ids, so {table.path} is matched by order")
    return match


def look_up(
    columns: Mapping[str, Sequence[str]],
    values: Sequence[Numbers],
    sides: Sequence[Sequence[str]],
    file: str,
    spelling: Callable[[str], str] = loose_id,
    narrow: Callable[[int, list[int]], list[int]] = lambda _, rows: rows,
) -> Found:
    """The `values` of the references in a file that may have other rows too, or repeat a row.

    The ids are in any of its `columns`, and `sides` are the ways to name the references. `narrow`
    picks, among the rows with the id of the nth reference, those that are its own.
    """
    tried = []
    for (column, cells), names in product(columns.items(), sides):
        rows: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            rows.setdefault(spelling(cell), []).append(row)
        own = (narrow(n, rows.get(spelling(str(name)), [])) for n, name in enumerate(names))
        tried.append(Found(column, names, [{values[row] for row in each} for each in own]))
    best = min(tried, key=lambda found: (len(found.missing), len(found.disputed)))
    if best.missing:
        return best
    if best.disputed:
        raise InputError(
            f"{file} has rows that disagree for {len(best.disputed):,} of the studies: "
            f"{first_few(best.disputed)}; keep one reading of each"
        )
    for other in tried:
        if not (other.missing or other.disputed) and other.values != best.values:
            raise InputError(
                f"{file}: the columns {best.column!r} and {other.column!r} both hold the "
                "references' ids, and give different labels or scores; remove one of them"
            )
    return best


def _same_reports(cells: Sequence[str], references: Sequence[str]) -> bool:
    """Whether nearly all are references, each about as often, in whatever order."""
    ours, theirs = (Counter(map(plain, map(strip_markup, side))) for side in (cells, references))
    return (ours & theirs).total() >= NEARLY_ALL * len(references)


def _compare(
    own: Sequence[str], references: Sequence[str]
) -> Literal["same", "reordered", "other"]:
    """How a copy of the references stands to them, though it may be cleaned, cut or hold <unk>."""
    differing = [(a, b) for a, b in zip(own, references, strict=True) if plain(a) != plain(b)]
    elsewhere = {plain(b) for _, b in differing}
    strays = []
    for a, b in differing:
        mine, theirs = _words(a), _words(b)
        if plain(a) in elsewhere or len(mine & theirs) < 0.8 * min(len(mine), len(theirs)):
            strays.append((mine, theirs))
    sample = strays[:: 1 + len(strays) // 50]
    placed = sum(
        any(_likeness(mine, other) > max(0.7, _likeness(mine, theirs)) for _, other in strays)
        for mine, theirs in sample
    )
    if placed and 3 * placed >= len(sample):
        return "reordered"
    return "same" if len(strays) <= len(own) / 5 and any(own) else "other"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.lower())) - {"unk"}


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(1, len(one | other))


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
    if ours and theirs and len(ours[0].values) == len(theirs[0].values) and not (named or numbered):
        # Shuffled row numbers resemble any ids that count, and are left to `check_order`.
        ours = [key for key in ours if key.name in IDS or key.counts_rows or not key.row_numbers]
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
    faults = _id_faults(ours.values, theirs.values)
    return InputError(
        f"{path}: ids differ from the references' in {Match(ours, theirs)}: "
        f"{faults or 'they repeat among the references'}; {_FLAGS}, or give --match-by-order"
    )
