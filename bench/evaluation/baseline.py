"""Drift baselines: each row's stored values and tolerances."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.progress import say
from leaderboards.rows import Row
from metrics.base.errors import InputError, first_few
from metrics.base.typed import read_stored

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
