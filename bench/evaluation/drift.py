"""The drift gate: results against a stored baseline."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from leaderboards.record import Record, check_version
from leaderboards.render.formats import printable
from leaderboards.rows import Row, label, make_boards
from metrics.base.errors import InputError
from metrics.base.files import read_json

FORMAT_VERSION = 1
EXACT = 1e-9
DEVIATIONS, FLOOR = 5, 0.02
"""Retraining may move a metric by this many SDs over the baseline's seeds, or by the floor."""
ONE_SEED_SHARE, ONE_SEED_FLOOR = 0.10, 0.05
"""With one seed there is no SD, so: this share of the value, or this floor."""


@dataclass(frozen=True)
class Check:
    row: str
    metric: str
    problem: str = ""
    expected: float | None = None
    found: float | None = None
    tolerance: float | None = None


def _rows(records: Iterable[Record]) -> dict[str, Row]:
    """By what the user asked for, so that a change to a preset's values shows up as drift."""
    rows: dict[str, Row] = {}
    for row in (row for board in make_boards(records) for row in board.rows):
        name = f"{row.first.dataset['name']}: {label(row.first, with_preset=True)}"
        if rows.setdefault(name, row) is not row:
            raise InputError(
                f"the results hold two versions of {name}, from different data, code or scoring; "
                "check a folder with only one"
            )
    return rows


def _tolerance(row: Row, metric: str, mean: float) -> float:
    if row.first.preset is None:  # saved by `score`: the predictions are fixed
        return EXACT
    deviation = row.deviation(metric)
    if deviation is None:
        return max(ONE_SEED_SHARE * abs(mean), ONE_SEED_FLOOR)
    return max(DEVIATIONS * deviation, FLOOR)


def make_baseline(records: Iterable[Record]) -> dict[str, Any]:
    rows = {
        name: {
            "signature": row.first.signature,
            "seeds": [record.seed for record in row.records],
            "metrics": {
                metric: {"value": mean, "tolerance": _tolerance(row, metric, mean)}
                for metric in row.first.metrics
                if (mean := row.mean(metric)) is not None
            },
        }
        for name, row in sorted(_rows(records).items())
    }
    return {"format_version": FORMAT_VERSION, "rows": rows}


def read_baseline(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise InputError(f"there is no baseline {path}; make one with --update")
    content = read_json(path)
    check_version(content, path, FORMAT_VERSION)
    try:
        sound = content["rows"] and all(
            isinstance(row["signature"], str)
            and row["metrics"]
            and all(
                isinstance(bounds[key], int | float)
                for bounds in row["metrics"].values()
                for key in ("value", "tolerance")
            )
            for row in content["rows"].values()
        )
    except (AttributeError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(f"{path} is not a baseline with rows, each with a signature and metrics")
    return content


def compare(records: Iterable[Record], baseline: dict[str, Any]) -> tuple[list[Check], list[str]]:
    """Every check, passed or not, and the rows that the baseline does not cover."""
    rows, checks = _rows(records), []
    for name, expected in baseline["rows"].items():
        if name not in rows:
            checks.append(Check(name, "results", "missing"))
            continue
        row = rows[name]
        parts = zip(expected["signature"].split("|"), row.first.signature.split("|"), strict=False)
        changes = ", ".join(f"{old} is now {new}" for old, new in parts if old != new)
        same = expected["signature"] == row.first.signature
        checks.append(Check(name, "signature", "" if same else f"changed: {changes}"))
        for metric, bounds in expected["metrics"].items():
            found, value, tolerance = row.mean(metric), bounds["value"], bounds["tolerance"]
            inside = found is not None and abs(found - value) <= tolerance  # NaN is outside
            problem = "" if inside else "missing" if found is None else "moved"
            checks.append(Check(name, metric, problem, value, found, tolerance))
    return checks, [name for name in rows if name not in baseline["rows"]]


def junit(checks: list[Check]) -> str:
    failures = str(sum(bool(check.problem) for check in checks))
    suite = ElementTree.Element(
        "testsuite", name="drift", tests=str(len(checks)), failures=failures
    )
    for check in checks:
        names = {"classname": printable(check.row), "name": printable(check.metric)}
        case = ElementTree.SubElement(suite, "testcase", names)
        if check.problem:
            message = check.problem
            if check.expected is not None:
                message += f": expected {check.expected} ± {check.tolerance}, found {check.found}"
            ElementTree.SubElement(case, "failure", message=printable(message))
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode") + "\n"
