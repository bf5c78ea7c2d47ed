"""The columns by which one side's rows might be found on the other side."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from metrics.readers.names import IDS, names_an_id, names_an_index
from metrics.readers.table import Table, split_names

_EXTENSION = re.compile(r"(\.(png|jpe?g|dcm|dicom|tiff?|bmp|webp|txt|xml|npy|pt))+$", re.I)
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")
_NUMBER = re.compile(r"s?0*(\d+)(\.0*)?")


def _number(value: str) -> str:
    # MIMIC-CXR's study 50414267 lies in the folder s50414267.
    return found[1] if (found := _NUMBER.fullmatch(value)) else value.lower()


def _part(position: int) -> Callable[[str], str]:
    def part(value: str) -> str:
        parts = value.replace("\\", "/").split("/")
        return _number(_EXTENSION.sub("", parts[max(position, -len(parts))]))

    return part


def _folder_and_file(value: str) -> str:
    file = _part(-1)(value)
    return f"{_part(-2)(value)}/{file}" if "/" in value or "\\" in value else file


SPELLINGS: dict[str, Callable[[str], str]] = {
    "ignoring case, leading zeros and decimal points": _number,
    "as file names without folders or endings": _part(-1),
    "by the folder in each path": _part(-2),
    "by the last folder and the file in each path": _folder_and_file,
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
