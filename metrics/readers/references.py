"""The references, from a file of their own, from beside the predictions, or from a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from metrics.base.errors import InputError, first_few, repeated
from metrics.readers.columns import candidates, choose_column
from metrics.readers.keys import Key, find_keys, named_key
from metrics.readers.names import IDS, PATIENTS, role
from metrics.readers.reading import Reading, Source, read_side
from metrics.readers.table import Table


@dataclass(frozen=True)
class References:
    """One side, against which any number of systems can be read."""

    texts: list[str]
    source: Source
    keys: list[Key]
    ids: list[str] | None = None
    studies: list[str] | None = None
    id_named: bool = False
    """Whether the user chose the id column, which is then the only key."""
    patients: list[str] | None = None


def dataset_references(
    title: str, texts: list[str], ids: list[str], studies: list[str]
) -> References:
    """The references of a dataset's split."""
    keys = [Key("id", ids), Key("report", [text.strip() for text in texts])]
    if studies != ids and len(set(studies)) == len(studies):
        keys.insert(1, Key("study_id", studies))
    return References(texts, Source(title, None), keys, ids, studies)


def read_references(
    table: Table, reading: Reading, say: Callable[[str], None], taken: Sequence[str] = ()
) -> References:
    """The references in a file. `taken` are its columns of predictions, if it holds both sides."""
    table = table.without_trailing_blanks()
    choice = choose_column(table, "reference", reading.reference_column, taken=taken)
    texts, source = read_side(table, choice, "reference", reading, say)
    named = named_key(table, reading.reference_id_column or reading.id_column)
    if reading.reference_id_column and not named:
        raise table.lacks(reading.reference_id_column)
    name = named.name if named else next((name for name in IDS if name in table.names), None)
    ids = table.ids(name) if name else None
    if ids and len(set(ids)) < len(ids):
        twice = repeated(ids)
        raise InputError(
            f"{table.path} has {len(twice)} repeated ids: {first_few(twice)}; "
            f"if {name!r} is not the id, name it with --reference-id-column"
        )
    studies = table.ids("study_id") if "study_id" in table.names else None
    keys = [named] if named else find_keys(table, taken)
    return References(texts, source, keys, ids, studies, bool(named), _patients(table))


def _patients(table: Table) -> list[str] | None:
    """A row that names no patient is a patient of its own, or its study's."""
    name = next((name for name in PATIENTS if name in table.names), None)
    if name is None:
        return None
    studies = table.cells("study_id")
    return [
        patient or f"unknown {studies[row] or row}" for row, patient in enumerate(table.cells(name))
    ]


def read_own_references(
    table: Table, reading: Reading, say: Callable[[str], None]
) -> References | None:
    """The references that stand beside the predictions in one file, if it has any."""
    taken = choose_column(table, "prediction", reading.column, both_sides=True).columns
    roles = {role(name) for name in candidates(table, "reference") if name not in taken}
    # A column such as "report" is the references only beside what are plainly predictions.
    are_predictions = reading.column or role(taken[0]) in ("prediction", "output")
    if (
        reading.reference_column
        or "reference" in roles
        or (are_predictions and roles & {"report", "label"})
    ):
        return read_references(table, reading, say, taken)
    return None
