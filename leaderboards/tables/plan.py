"""`ablation-NAME.json`: which records fill a study's rows, so that its table can be rebuilt."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from leaderboards.record import Record, check_version
from leaderboards.rows import Row
from leaderboards.tables.ablation import Study, Variant, ablation_table
from leaderboards.tables.table import Table
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json

FORMAT_VERSION = 1
PATTERN = "ablation-*.json"


def make_plan(study: Study, results: Sequence[Row | str]) -> dict[str, Any]:
    rows = [
        row
        if isinstance(row, str)
        else {"experiment": row.first.experiment, "seeds": [r.seed for r in row.records]}
        for row in results
    ]
    return {"format_version": FORMAT_VERSION, "study": asdict(study), "results": rows}


def planned_table(path: Path, records: Iterable[Record]) -> Table:
    content = read_json(path)
    check_version(content, path, FORMAT_VERSION)
    known = {(record.experiment, record.seed): record for record in records}

    def result(name: str, entry: Any) -> Row | str:
        if isinstance(entry, str):
            return entry
        keys = [(entry["experiment"], seed) for seed in entry["seeds"]]
        found = tuple(known[key] for key in keys if key in known)
        return Row(name, found) if found else "no record"

    try:
        variants = [Variant(**row) for row in content["study"]["rows"]]
        study = Study(**content["study"] | {"rows": variants})
        results = [result(v.name, e) for v, e in zip(variants, content["results"], strict=True)]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {one_line(error)}") from error
    if not any(isinstance(row, Row) for row in results):
        raise InputError(f"none of the records that {path} names is here; delete it or add them")
    return ablation_table(study, results)
