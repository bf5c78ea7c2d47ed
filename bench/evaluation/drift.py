"""The drift gate: results against a stored baseline."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from bench.evaluation.baseline import Baseline
from leaderboards.record import Record
from leaderboards.render.formats import printable
from leaderboards.rows import Row, label, make_boards
from leaderboards.search import EVALUATIONS
from metrics.base.errors import InputError
from metrics.core.scores import Score
from metrics.core.signature import matches, parts


@dataclass(frozen=True)
class Check:
    row: str
    metric: str
    problem: str = ""
    expected: float | None = None
    found: float | None = None
    tolerance: float | None = None


def named_rows(records: Mapping[Path, Record], baseline: Baseline | None) -> dict[str, Row]:
    """By what the user asked for, so that a change to a preset's values shows up as drift.

    Of a row that was scored in several ways, it is the baseline's way, or else the first.
    """
    further = {
        (record.signature, record.experiment)
        for path, record in records.items()
        if path.parent.parent.name == EVALUATIONS
    }
    ways = defaultdict(list)
    for row in (row for board in make_boards(records.values()) for row in board.rows):
        ways[_name(row.first)].append(row)
    rows = {}
    for name, found in ways.items():
        if len({row.first.row_key for row in found}) > 1:
            raise InputError(
                f"the results hold two versions of {name}, from different data, code or scoring; "
                "check a folder with only one"
            )
        wanted = baseline.rows[name].signature if baseline and name in baseline.rows else ""
        rows[name] = max(
            found,
            key=lambda row: (
                len(row.records),
                matches(wanted, row.first.signature),
                (row.first.signature, row.first.experiment) not in further,
            ),
        )
    return rows


def _name(record: Record) -> str:
    dataset = record.dataset.name
    if record.trained_on:  # two hospitals' manifests are both called custom
        dataset += f" #{record.split_fingerprint[:6]}"
    if record.dataset.folds:
        dataset += f" {record.dataset.folds} folds"
    elif record.preset and record.dataset.split not in (None, "test"):
        dataset += f" {record.dataset.split}"
    return f"{dataset}: {label(replace(record, origin=None), with_preset=True)}"


def _as_signed(record: Record, signature: str) -> Record:
    """A baseline that was made with the first labeler is checked against that labeler's scores."""
    first = record.first_labeler
    if first is None or not matches(signature, first.signature):
        return record
    scores = {name: Score(value) for name, value in first.metrics.items()}
    return replace(record, signature=first.signature, metrics=record.metrics | scores)


def compare(records: Mapping[Path, Record], baseline: Baseline) -> tuple[list[Check], list[str]]:
    """Every check, passed or not, and the rows that the baseline does not cover."""
    rows, checks = named_rows(records, baseline), []
    for name, expected in baseline.rows.items():
        if name not in rows:
            checks.append(Check(name, "results", "missing"))
            continue
        row = Row(name, tuple(_as_signed(r, expected.signature) for r in rows[name].records))
        checks.append(Check(name, "signature", _changes(expected.signature, row.first.signature)))
        for metric, bounds in expected.metrics.items():
            found, value, tolerance = row.mean(metric), bounds.value, bounds.tolerance
            if found is None:
                problem = "missing"
            else:
                problem = "" if abs(found - value) <= tolerance else "moved"
            checks.append(Check(name, metric, problem, value, found, tolerance))
    return checks, [name for name in rows if name not in baseline.rows]


def _changes(stored: str, found: str) -> str:
    if matches(stored, found):
        return ""
    old, new = parts(stored), parts(found)
    keys = [
        key for key in old | new if old.get(key) != new.get(key) and (key in old or key != "text")
    ]
    return "changed: " + ", ".join(f"{k}:{old.get(k)} is now {k}:{new.get(k)}" for k in keys)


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
