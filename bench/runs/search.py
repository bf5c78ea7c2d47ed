"""Finding result records in folders, each run once."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from os.path import commonpath
from pathlib import Path

from bench.migrate import read_record
from leaderboards.record import FILE_NAME, Record
from metrics.base.errors import InputError

EVALUATIONS = "evaluations"
"""The folder, inside a run's, that holds its further evaluations."""

Skip = Callable[[InputError], None]


def find_records(paths: Iterable[Path], skip: Skip | None = None) -> dict[Path, Record]:
    """Every record at or under `paths`. Copies of one run count once, and the single folds of a
    cross-validation are left out, since their pooled record stands for them.

    An unreadable or contradictory record is an error, unless there is a `skip` to tell.
    """

    def fail(error: InputError) -> None:
        if skip is None:
            raise error
        skip(error)

    records: dict[Path, Record] = {}
    for path in paths:
        # Unlike rglob, os.walk survives another command's deleting a folder meanwhile.
        inside = (Path(folder, FILE_NAME) for folder, _, own in os.walk(path) if FILE_NAME in own)
        files = [path] if path.is_file() else sorted(inside)
        if not files:
            raise InputError(f"there is no {FILE_NAME} under {path}")
        own = {}
        for file in files:
            try:
                own[file] = read_record(file)
            except InputError as error:
                fail(error)
        whole = {file: record for file, record in own.items() if not record.dataset.fold}
        if own and not whole and skip is None:
            raise InputError(
                f"{path} holds only single folds, which are not ranked; name the folder with their "
                "pooled record, which `run --folds` writes when all of them have finished"
            )
        records |= whole

    found: dict[tuple[object, ...], tuple[Path, Record]] = {}
    for file, record in _with_origins(records).items():
        key = (record.signature, record.row_key, record.seed)
        other, earlier = found.setdefault(key, (file, record))
        if other == file:
            continue
        if not _agree(earlier, record):
            fail(InputError(f"{file} and {other} are the same run with different scores"))
        elif (file.parent / "predictions.jsonl").exists():  # the run itself, not an export
            found[key] = (file, record.with_scores_of(earlier))
        else:
            found[key] = (other, earlier.with_scores_of(record))
    return dict(found.values())


def _agree(one: Record, other: Record) -> bool:
    """On the scores that both have, but for the last digits, which depend on the processor."""
    for name in one.metrics.keys() & other.metrics.keys():
        first, second = one.value(name), other.value(name)
        is_alike = one.columns[name].signature == other.columns[name].signature
        if first is None or second is None or not is_alike:
            continue
        if not math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9):
            return False
    return True


def _with_origins(records: dict[Path, Record]) -> dict[Path, Record]:
    """One seed trains to another model on another machine. Where two folders hold such a pair,
    each folder's seeds of that experiment get a row of their own."""
    runs = defaultdict(list)
    for record in records.values():
        runs[record.signature, record.row_key, record.seed].append(record)
    repeated = {
        (first.signature, first.experiment)
        for first, *others in runs.values()
        for other in others
        if first.timings != other.timings and not _agree(first, other)
    }
    places = {
        file: _place(file) for file, r in records.items() if (r.signature, r.experiment) in repeated
    }
    if len(set(places.values())) < 2:
        return records
    shared = Path(commonpath([place.parent for place in places.values()]))
    return records | {
        file: replace(records[file], origin=Path(*place.relative_to(shared).parts).as_posix())
        for file, place in places.items()
    }


def _place(file: Path) -> Path:
    """The folder that holds the run folder of a record."""
    parent = file.resolve().parent.parent
    return parent.parent.parent if parent.name == EVALUATIONS else parent
