"""The drift gate: results against a stored baseline."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from bench.progress import say
from leaderboards.record import Record
from leaderboards.render.formats import printable
from leaderboards.rows import Row, label, make_boards
from leaderboards.search import EVALUATIONS
from metrics.base.errors import InputError, first_few
from metrics.base.typed import read_stored
from metrics.core.scores import Score
from metrics.core.signature import matches, parts

FORMAT_VERSION = 1
EXACT = 1e-9
DEVIATIONS, FLOOR = 5, 0.02
"""Retraining may move a metric by this many SDs over the baseline's seeds, or by the floor."""
ONE_SEED_SHARE, ONE_SEED_FLOOR = 0.10, 0.05
"""With one seed there is no SD, so: this share of the value, or this floor."""


@dataclass(frozen=True)
class Bounds:
    value: float
    tolerance: float
    suggested: float | None = None
    """The tolerance as it was written, by which an update knows an edited one."""


@dataclass(frozen=True, kw_only=True)
class Expected:
    signature: str
    seeds: list[int | None] = field(default_factory=list)
    metrics: dict[str, Bounds]

    def __post_init__(self) -> None:
        if not self.metrics:
            raise ValueError("a row has no metrics")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    format_version: int = FORMAT_VERSION
    rows: dict[str, Expected]

    def __post_init__(self) -> None:
        if not self.rows:
            raise ValueError("it has no rows")


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise InputError(f"there is no baseline {path}; make one with --update")
    return read_stored(path, Baseline, FORMAT_VERSION, "is not a baseline")


def updated(old: Baseline | None, rows: Mapping[str, Row], prune: bool) -> Baseline:
    """A baseline of `rows`. It keeps edited tolerances and, unless pruned, what they lack."""
    before, made, absent, edited = old.rows if old else {}, {}, [], []
    for name, row in rows.items():
        earlier = before[name].metrics if name in before else {}
        metrics = {}
        for metric in row.first.metrics:
            if (mean := row.mean(metric)) is None:
                continue
            tolerance = suggested = _tolerance(row, mean, row.deviation(metric))
            if metric in earlier and _is_edited(earlier[metric], row):
                tolerance = earlier[metric].tolerance
                edited.append(f"{name} {metric}")
            metrics[metric] = Bounds(mean, tolerance, suggested)
        lost = {metric: bounds for metric, bounds in earlier.items() if metric not in metrics}
        absent += [f"{name} {metric}" for metric in lost]
        if not metrics:
            raise InputError(f"{name} has no score to put in a baseline")
        made[name] = Expected(
            signature=row.first.signature, seeds=[r.seed for r in row.records], metrics=metrics
        )
        if not prune:
            made[name] = replace(made[name], metrics=metrics | lost)
    absent += [name for name in before if name not in made]
    if edited:
        say(f"note: kept {len(edited)} tolerances that may have been edited: {first_few(edited)}")
    if absent:
        done = "dropped" if prune else "kept (--prune drops them)"
        say(f"note: {len(absent)} entries that the results lack are {done}: {first_few(absent)}")
    return Baseline(rows=dict(sorted((made if prune else before | made).items())))


def _tolerance(row: Row, mean: float, deviation: float | None) -> float:
    if row.first.preset is None:  # saved by `score`: the predictions are fixed
        return EXACT
    if deviation is None:
        return max(ONE_SEED_SHARE * abs(mean), ONE_SEED_FLOOR)
    return max(DEVIATIONS * deviation, FLOOR)


def _is_edited(bounds: Bounds, row: Row) -> bool:
    if bounds.suggested is not None:
        return bounds.tolerance != bounds.suggested
    # Format 1 did not store it. One that came from the seeds' SD cannot be told from an edit.
    return bounds.tolerance not in (_tolerance(row, bounds.value, None), FLOOR)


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
