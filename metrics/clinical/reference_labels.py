"""The true labels of each study, from a file and not from a labeler."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest
from metrics.clinical import mesh
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels, unmentioned
from metrics.readers.delimited import column_key
from metrics.readers.matching import look_up, loose_id
from metrics.readers.names import IDS, names_an_id
from metrics.readers.table import Row, read_rows

_NAMES = {column_key(label): label for label in LABELS} | {
    "airspace_opacity": "Lung Opacity",
    "effusion": "Pleural Effusion",
    "oedema": "Edema",
    "pulmonary_edema": "Edema",
    "pulmonary_oedema": "Edema",
}
_NAMES |= {name.replace("_", ""): label for name, label in _NAMES.items()}
_VALUES = {
    **dict.fromkeys(("1", "yes", "y", "true", "present", "positive"), POSITIVE),
    **dict.fromkeys(("0", "no", "n", "false", "absent", "negative", "", "nan"), NEGATIVE),
    **dict.fromkeys(("-1", "uncertain", "?"), UNCERTAIN),
}
# As in "Edema (Y/N)", "Edema present?" and "has_edema".
_DECORATION = re.compile(r"^(has|label)_|(_present|_label)?[_?]*(\(.*\))?[_?]*$")
_OTHER_IDS = ("accession", "accession_number", "case", "case_id", "study", "studyid")
_PATIENTS = ("subject", "patient")


@dataclass(frozen=True)
class Truth:
    """The labels of some references, in their order."""

    covered: tuple[str, ...]
    """The labels that the file has. The other columns of `labels` are NaN."""
    labels: Labels

    @staticmethod
    def of(covered: Sequence[str], rows: Sequence[Sequence[float]]) -> "Truth":
        """From rows that have a value for each of the `covered` labels."""
        labels = unmentioned(len(rows))
        labels[:, [LABELS.index(name) for name in covered]] = rows
        return Truth(tuple(covered), labels)

    def digest(self, ids: Sequence[str]) -> str:
        """The same for the same truth, however the file was written or the rows are ordered."""
        rows = self.labels[:, [LABELS.index(name) for name in self.covered]].tolist()
        return digest(self.covered, sorted(zip(ids, rows, strict=True)))[:12]


@dataclass(frozen=True)
class LabelFile:
    path: Path
    covered: tuple[str, ...]
    rows: list[tuple[float, ...]]
    keys: dict[str, list[str]]
    """The columns that may hold the ids."""
    spelling: Callable[[str], str] = loose_id

    def digest(self) -> str:
        return digest(self.covered, sorted(zip(*self.keys.values(), self.rows, strict=True)))

    def truth(self, ids: Sequence[str], studies: Sequence[str] | None) -> Truth:
        """The rows of the references, found by their `studies` or by their own `ids`."""
        if studies is None:
            raise InputError(
                f"{self.path} gives labels by study id, but the references have no ids"
            )
        found = look_up(self.keys, self.rows, [studies, ids], str(self.path), self.spelling)
        if found.missing:
            raise InputError(
                f"{self.path} has no labels for {len(found.missing):,} of the studies: "
                f"{first_few(found.missing)}; its column {found.column!r} holds "
                f"{first_few(self.keys[found.column], 2)}"
            )
        return Truth.of(self.covered, list(map(min, found.values)))


def read_label_file(path: str | Path) -> LabelFile:
    """A table with ids and a column for each label, or IU-Xray's MeSH codes: Kaggle's table, or a
    folder or archive of NLM's XML."""
    path = Path(path).expanduser()
    if path.is_dir() or path.name.lower().endswith(mesh.ARCHIVES):
        return _from_codes(path, list(mesh.read_nlm(path)))
    rows = read_rows(path, {*_NAMES, *IDS, *_OTHER_IDS, "mesh"}, needs_header=True)
    if not rows:
        raise InputError(f"{path} holds no labels")
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    columns = label_columns(path, names)
    if not columns and {"uid", "mesh"} <= set(names):
        # A normal study has the code "normal", so a blank one was not coded.
        cells = [(_text(row.get("uid")), _text(row.get("mesh"))) for _, row in rows]
        return _from_codes(path, [(uid, codes.split(";")) for uid, codes in cells if codes])
    if not columns:
        raise InputError(
            f"{path} has no column named after a CheXpert label, such as 'Pleural Effusion'; "
            f"its columns are {first_few(names, 6)}"
        )
    keys = [n for n in names if (n in IDS or names_an_id(n)) and not n.startswith(_PATIENTS)]
    if not keys:
        raise InputError(f"{path} has no column of study ids; call it study_id")
    values = [tuple(label_value(path, row, name) for name in columns.values()) for row in rows]
    ids = {key: [_text(row.get(key)) for _, row in rows] for key in keys}
    return LabelFile(path, tuple(columns), values, ids)


def _from_codes(path: Path, studies: list[tuple[str, list[str]]]) -> LabelFile:
    if not studies:
        raise InputError(
            f"{path} holds no MeSH codes; give NLMCXR_reports.tgz itself, the folder of its XML "
            "reports, or Kaggle's indiana_reports.csv"
        )
    numbers = [mesh.study_number(study) for study, _ in studies]
    rows = [mesh.coded_labels(codes) for _, codes in studies]
    return LabelFile(path, mesh.CODED, rows, {"uid": numbers}, mesh.study_number)


def label_columns(path: Path, names: Sequence[str]) -> dict[str, str]:
    """Each label's column, in the order of `LABELS`."""
    columns: dict[str, str] = {}
    for name in names:
        bare = _DECORATION.sub("", name)
        label = _NAMES.get(bare) or _NAMES.get(bare.removesuffix("s")) or _NAMES.get(f"{bare}s")
        if label in columns:
            raise InputError(f"{path}: both {columns[label]!r} and {name!r} name {label}")
        if label:
            columns[label] = name
        elif close := get_close_matches(bare, _NAMES, n=1, cutoff=0.88):
            # Left out in silence, a misspelt label would change every mean.
            raise InputError(f"{path}: is the column {name!r} meant to be {_NAMES[close[0]]!r}?")
    return {label: columns[label] for label in LABELS if label in columns}


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def label_value(path: Path, row: Row, name: str) -> float:
    """One cell as 1, 0 or -1. A blank is 0."""
    place, cells = row
    cell = _text(cells.get(name))
    answer = cell.lower()
    with suppress(ValueError):
        answer = f"{float(answer.replace('−', '-').replace(',', '.')):g}"
    if answer not in _VALUES:
        raise InputError(f"{path}, {place}: {name} is {cell!r}, not yes, no, 1, 0, -1 or blank")
    return _VALUES[answer]
