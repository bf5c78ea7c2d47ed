"""The drift gate: results against a stored baseline, seed by seed and on the same studies."""

import base64
import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import numpy as np

from bench import migrate
from bench.runs.search import EVALUATIONS, find_records
from leaderboards.record import FORMAT_VERSION, Record, pack
from leaderboards.render.formats import plain, printable
from leaderboards.rows import Row, label, make_boards
from leaderboards.tables.table import Cell, Table, number_cell
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.storage import write_json, write_text
from metrics.clinical.labelers import load_labeler
from metrics.core.estimate import Estimate
from metrics.core.signature import parts

_log = logging.getLogger(__name__)

EXACT, ROUNDING = 1e-9, 1e-5
"""How far the score of a saved file may move, and that of a model which wrote the same reports."""
TOLERANCE = 0.065
"""The share by which other reports may move a score. It is more than any measured repeat run moved
one, and less than a fall of 10% leaves after such a move; docs/drift.md has the runs."""
RESAMPLES = 200
"""As many of a record's resamples as measure the noise to about a twentieth."""
MOVED, NOISY = "moved", "too noisy"


@dataclass(frozen=True)
class Bounds:
    value: float
    """The mean over the row's seeds."""
    tolerance: float | None = None
    """The user's own, in the score's units."""
    signature: str | None = None
    by_seed: dict[str, float] = field(default_factory=dict)
    resamples: dict[str, str] = field(default_factory=dict)
    """By seed, packed as in a record. Later results share them, which pairs the studies."""


@dataclass(frozen=True, kw_only=True)
class Expected:
    signature: str
    seeds: list[int | None] = field(default_factory=list)
    machine: str | None = None
    reports: dict[str, str | None] = field(default_factory=dict)
    """By seed, the digest of all of its reports."""
    metrics: dict[str, Bounds]

    def __post_init__(self) -> None:
        if not self.metrics:
            raise ValueError("a row has no metrics")
        for name, bounds in self.metrics.items():
            if not (math.isfinite(bounds.value) and 0 <= (bounds.tolerance or 0) < math.inf):
                raise ValueError(f"{name} needs a finite value, and a tolerance of 0 or more")
            for packed in bounds.resamples.values():
                _unpack(packed)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    format_version: int = FORMAT_VERSION
    tolerance: float | None = None
    metrics: list[str] | None = None
    """These two are the options that `--update` was given, as defaults for later checks."""
    rows: dict[str, Expected]

    def __post_init__(self) -> None:
        if not self.rows:
            raise ValueError("it has no rows")
        if self.tolerance is not None:
            share(self.tolerance)
        if self.metrics == []:
            raise InputError("--metrics names no score")


@dataclass(frozen=True)
class Check:
    """One comparison with the baseline. It passed if `problem` is empty."""

    row: str
    metric: str
    problem: str = ""
    expected: float | None = None
    found: float | None = None
    tolerance: float | None = None
    noise: float | None = None
    """The standard error of the change, where the reports differ."""


@dataclass(frozen=True)
class Drift:
    """The gate's verdict. It is true, and `passed`, if all of its `checks` passed."""

    checks: list[Check]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not any(check.problem for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if not (failed := [check for check in self.checks if check.problem]):
            return "\n".join(
                map(printable, [f"No drift: {len(self.checks)} checks passed.", *self.notes])
            )
        rows = [
            [
                Cell(each.row),
                Cell(each.metric),
                *(number_cell(value, ".10g") for value in (each.expected, each.found)),
                *(number_cell(value, ".2g") for value in (each.tolerance, each.noise)),
                Cell(each.problem),
            ]
            for each in failed
        ]
        notes, noisy = list(self.notes), [each for each in failed if each.problem == NOISY]
        if noisy:
            notes.append(
                "Too noisy: a repeat of unchanged code can move these scores too far for a fall "
                "of 10% to be told from it. Run on the baseline's kind of CPU with its "
                "number of threads (OMP_NUM_THREADS), which repeats a run exactly; or give both "
                "sides more --seeds; or leave these scores out with --metrics; or accept larger "
                "falls with --tolerance."
            )
        notes.append("If the change is intended, run with --update.")
        verdict = "Cannot tell drift from noise" if noisy == failed else "Drift"
        title = f"{verdict}: {len(failed)} of {len(self.checks)} checks failed."
        columns = ["Row", "Metric", "Baseline", "Now", "Tolerance", "Noise", "Problem"]
        return plain(Table(title, columns, rows, notes))


def share(given: float | str) -> float:
    """A tolerance that is written as 0.05 or as 5%."""
    text = str(given).strip()
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1:
        raise InputError(f"--tolerance is a share of each score, such as 0.05 or 5%, not {given!r}")
    return value


def update(
    results: Sequence[Path],
    file: Path,
    prune: bool,
    tolerance: float | str | None,
    metrics: list[str] | None,
) -> Baseline:
    """Write the baseline. It keeps the user's tolerances and, unless pruned, what results lack."""
    # Reading it first also keeps any other kind of file from being overwritten.
    old = _read(file) if file.exists() and file.stat().st_size else None
    rows, before = _named_rows(find_records(results), old), old.rows if old else {}
    made, absent = {}, [name for name in before if name not in rows]
    for name, row in rows.items():
        earlier = before[name].metrics if name in before else {}
        own = {
            metric: _bounds(row, metric, mean, earlier.get(metric))
            for metric in row.first.metrics
            if (mean := row.mean(metric)) is not None
        }
        if not own:
            raise InputError(f"{name} has no score to put in a baseline")
        lost = {metric: bounds for metric, bounds in earlier.items() if metric not in own}
        absent += [f"{name} {metric}" for metric in lost]
        made[name] = Expected(
            signature=row.first.signature,
            seeds=[record.seed for record in row.records],
            machine=_machine(row.first),
            reports={str(record.seed): record.predictions_digest for record in row.records},
            metrics=own if prune else own | lost,
        )
    new = Baseline(rows=dict(sorted((made if prune else before | made).items())))
    if old:
        new = replace(new, tolerance=old.tolerance, metrics=old.metrics)
    new = _with_options(new, tolerance, metrics)
    write_json(file, asdict(new))
    if kept := [
        f"{name} {metric}"
        for name, row in made.items()
        for metric, bounds in row.metrics.items()
        if bounds.tolerance is not None
    ]:
        _log.info(f"note: kept {len(kept)} tolerances that were edited: {first_few(kept)}")
    if absent:
        done = "dropped" if prune else "kept (--prune drops them)"
        _log.info(
            f"note: {len(absent)} entries that the results lack are {done}: {first_few(absent)}"
        )
    return new


def _bounds(row: Row, metric: str, mean: float, earlier: Bounds | None) -> Bounds:
    values, resamples = {}, {}
    for record in row.records:
        values[str(record.seed)] = record.value(metric) or 0.0
        if record.preset and (resampled := record.resampled(metric)) is not None:
            resamples[str(record.seed)] = pack(resampled[:RESAMPLES])
    tolerance = earlier.tolerance if earlier else None
    return Bounds(mean, tolerance, row.first.columns[metric].signature, values, resamples)


def check(
    results: Sequence[Path],
    file: Path,
    junit: Path | None,
    tolerance: float | str | None,
    metrics: list[str] | None,
) -> Drift:
    """Compare results with the baseline in `file`."""
    if junit and junit.resolve() == file.resolve():
        raise InputError("--junit would overwrite the baseline")
    if junit:  # until there is a verdict, so that an earlier pass cannot stand for this check
        write_text(junit, _junit([Check("check", "results", "it did not finish")]))
    records = find_records(results)
    baseline = _with_options(_read(file), tolerance, metrics)
    rows, checks = _named_rows(records, baseline), list[Check]()
    notes = [
        f"{name} is not in the baseline, so it is not checked."
        for name in rows
        if name not in baseline.rows
    ]
    for name, expected in baseline.rows.items():
        if tolerance is not None:  # the option outranks the file
            plain_bounds = {k: replace(v, tolerance=None) for k, v in expected.metrics.items()}
            expected = replace(expected, metrics=plain_bounds)
        if name in rows:
            checks += _check_row(replace(rows[name], label=name), expected, baseline, notes)
        else:
            checks.append(Check(name, "results", "missing"))
    if junit:
        write_text(junit, _junit(checks))
    return Drift(checks, notes)


def _check_row(
    row: Row, expected: Expected, baseline: Baseline, notes: list[str]
) -> Iterator[Check]:
    """Adds to `notes` what a reader of the verdict must know of how this row was compared."""
    name, changes = row.label, _changes(expected.signature, row.first.signature)
    yield Check(name, "signature", changes)
    if changes:
        if parts(expected.signature).get("labeler") == load_labeler("builtin:chexpert").name:
            notes.append(f"The baseline of {name} was scored with --labeler builtin:chexpert.")
        return
    shared = [record for record in row.records if record.seed in expected.seeds]
    is_whole = len(shared) == len(expected.seeds)
    seeds = ",".join(map(str, expected.seeds))
    if not shared or not (is_whole or expected.reports):
        yield Check(name, "seeds", f"others than the baseline's; run --seeds {seeds}")
        return
    if not is_whole or len(shared) < len(row.records):
        used = ",".join(str(record.seed) for record in shared)
        notes.append(f"{name} is compared only on the seeds that both sides have: {used}.")
    row = replace(row, records=tuple(shared))
    is_same = all(r.predictions_digest == expected.reports.get(str(r.seed), "") for r in shared)
    is_same = is_same and row.first.predictions_digest is not None
    now = _machine(row.first)
    exact = EXACT if row.first.preset is None else ROUNDING if is_same else None
    wanted = [m for m, bounds in expected.metrics.items() if _is_named(m, bounds, baseline.metrics)]
    if exact is None and expected.reports and baseline.metrics is None:
        columns = row.first.columns
        lesser = [m for m in wanted if row.mean(m) is not None and not columns[m].headline]
        lesser = [m for m in lesser if expected.metrics[m].tolerance is None]
        wanted = [m for m in wanted if m not in lesser] or wanted
    if exact is None and not expected.reports:
        notes.append(f"The baseline of {name} holds no measure of noise; --update adds one.")
    elif exact is None:
        where = f"The baseline ran on {expected.machine}, and this on {now}."
        if now == expected.machine:
            where = f"Both ran on {now}. On a CPU, that points to the code or a library."
        notes.append(f"{name} wrote other reports than for the baseline. {where}")
    checks = [
        _check_score(row, metric, expected.metrics[metric], is_whole, exact, baseline.tolerance)
        for metric in wanted
    ]
    # Training that is this unstable can take any score of the row far beyond its own noise.
    is_unstable = any((each.noise or 0) > (each.tolerance or 0) for each in checks)
    for each in checks:
        is_unclear = each.problem == MOVED and is_unstable and now != expected.machine
        yield replace(each, problem=NOISY) if is_unclear else each


def _check_score(
    row: Row,
    metric: str,
    bounds: Bounds,
    is_whole: bool,
    exact: float | None,
    allowed: float | None,
) -> Check:
    """`exact` is the tolerance if only scoring can have moved, and `allowed` the user's share."""
    found, seeds = row.mean(metric), [str(record.seed) for record in row.records]
    if found is None or not (is_whole or bounds.by_seed.keys() >= set(seeds)):
        return Check(row.label, metric, "missing", bounds.value, found)
    value = bounds.value if is_whole else fmean(bounds.by_seed[seed] for seed in seeds)
    change, size, noise = abs(found - value), abs(value), None
    if bounds.tolerance is not None:
        tolerance = bounds.tolerance
    elif allowed is not None:
        tolerance = max(allowed * size, EXACT)
    elif exact is not None:
        tolerance = exact
    else:
        tolerance, noise = max(TOLERANCE * size, ROUNDING), _noise(row, metric, bounds)
    signature = row.first.columns[metric].signature
    if change > ROUNDING and bounds.signature not in (None, signature):
        problem = _changes(bounds.signature or "", signature)
    elif change > max(tolerance, 2 * (noise or 0)):
        problem = MOVED
    elif max(change, noise or 0) > tolerance:
        problem = NOISY
    else:
        problem = ""
    return Check(row.label, metric, problem, value, found, tolerance, noise)


def _noise(row: Row, metric: str, bounds: Bounds) -> float | None:
    """Each seed's change is paired study by study, so reports that stayed the same add nothing."""
    changes = []
    for record in row.records:
        seed, now = str(record.seed), record.resampled(metric)
        if now is None or seed not in bounds.resamples or seed not in bounds.by_seed:
            return None
        then = Estimate(bounds.by_seed[seed], _unpack(bounds.resamples[seed]), record.samples)
        changes.append(
            Estimate(record.value(metric) or 0.0, now[:RESAMPLES], record.samples).minus(then)
        )
    spread = Estimate.mean(changes).spread
    return spread[0] if spread else None


def _unpack(packed: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(packed, validate=True), "<f4").astype(np.float64)


def _read(file: Path) -> Baseline:
    if not file.exists():
        raise InputError(f"there is no baseline {file}; make one with --update")
    return migrate.read(file, Baseline, "is not a baseline")


def _with_options(
    baseline: Baseline, tolerance: float | str | None, metrics: list[str] | None
) -> Baseline:
    if tolerance is not None:
        baseline = replace(baseline, tolerance=share(tolerance))
    if metrics is not None:
        baseline = replace(baseline, metrics=metrics)
    scores = [pair for row in baseline.rows.values() for pair in row.metrics.items()]
    for name in baseline.metrics or ():
        if not any(_is_named(metric, bounds, [name]) for metric, bounds in scores):
            raise unknown("score", name, dict(scores))
    return baseline


def _is_named(score: str, bounds: Bounds, names: list[str] | None) -> bool:
    """By its own name, such as bleu_4, or by its metric's, such as bleu."""
    return names is None or score in names or parts(bounds.signature or "").get("metric") in names


def _machine(record: Record) -> str | None:
    """What decides the rounding in a run, and so its reports."""
    facts = record.hardware | {"torch": record.versions.get("torch")}
    keys = ("device", "instructions", "threads", "processes", "torch")
    return ", ".join(f"{key} {facts[key]}" for key in keys if facts.get(key)) or None


def _named_rows(records: Mapping[Path, Record], baseline: Baseline | None) -> dict[str, Row]:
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
                not _changes(wanted, row.first.signature),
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


def _changes(stored: str, found: str) -> str:
    """Empty if there are none. Only some labelers sign the raw text, so lacking it is none."""
    old, new = {"text": parts(found).get("text")} | parts(stored), parts(found)
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    changes = ", ".join(f"{key}:{old.get(key)} is now {key}:{new.get(key)}" for key in keys)
    return changes and f"changed: {changes}"


def _junit(checks: list[Check]) -> str:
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
