"""Sweeps: settings are chosen on validation, and only the winner meets the test split."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from bench.launch.schedule import launched, run_jobs
from bench.launch.setup import Setup
from bench.report import publish
from bench.report.results import Results, checked
from bench.runs.experiment import Experiment, assign_settings
from bench.runs.folder import folder_name
from bench.runs.job import make_job
from leaderboards.record import Record
from leaderboards.render import formats
from leaderboards.rows import Board, Row, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.ranking import sweep_table
from leaderboards.tables.table import Table
from methods.registry import Entry
from metrics.base.errors import InputError, unknown
from metrics.base.settings import split_list
from metrics.base.storage import digest, write_text
from metrics.scorer import Scorer

_log = logging.getLogger(__name__)

MOST_TRIALS = 1000


@dataclass
class _Trial:
    name: str
    experiment: Experiment
    records: list[Record] = field(default_factory=list)
    """On validation, one for each seed that has finished."""


def combinations(grid: Mapping[str, Any], settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every choice of one value for each key; the last key changes fastest."""
    if not grid:
        raise InputError("a sweep needs a grid, as in --grid epochs=5,10")
    choices = {key: _values(values) for key, values in grid.items()}
    for key, values in choices.items():
        if not values:
            raise InputError(f"--grid {key} has no values")
        if any(
            key.rpartition(".")[2] == fixed or fixed.endswith(f".{key}") or key == fixed
            for fixed in settings
        ):
            raise InputError(f"{key} is in both --grid and --set; leave it out of one")
    if (count := math.prod(map(len, choices.values()))) > MOST_TRIALS:
        raise InputError(f"this grid has {count:,} trials, and the limit is {MOST_TRIALS:,}")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _values(given: Any) -> list[Any]:
    if isinstance(given, str):
        return split_list(given)
    return list(given) if isinstance(given, Iterable) else [given]


def run_sweep(
    setup: Setup,
    entries: Sequence[Entry],
    points: Sequence[Mapping[str, Any]],
    settings: Mapping[str, Any],
    seeds: Sequence[int],
    rank_by: str | None,
    split: str,
) -> Results:
    """`points` are the grid's `combinations`. With the `split` "val", no winner is tested."""
    workspace = setup.workspace
    metric = _metric(rank_by, workspace.val)
    groups = [_trials(entry, entries, points, settings, setup) for entry in entries]
    runs = [(trial, seed) for seed in seeds for trials in groups for trial in trials]
    jobs = [make_job(workspace, trial.experiment, seed, "val") for trial, seed in runs]
    with launched(setup, jobs) as leads:
        if not leads:
            return Results([])
        validated = run_jobs(setup, jobs)
        for (trial, _), outcome in zip(runs, validated, strict=True):
            if isinstance(outcome, Record):
                trial.records.append(outcome)
        ranked = [_rank(trials, metric, len(seeds), workspace.val) for trials in groups]
        tables = [table for table, _ in ranked if table]
        key = digest([job.folder.path.name for job in jobs], metric, workspace.val.signature)
        file = workspace.out / f"{folder_name('sweep', key[:10])}.md"
        if tables:
            write_text(file, "\n".join(map(formats.markdown, tables)))
        winners = [winner for _, winner in ranked if winner and split == "test"]
        for winner in winners:
            _log.info(f"testing the winner, {winner.label}")
        tested = run_jobs(setup, [make_job(workspace, w, seed) for seed in seeds for w in winners])

    if seen := sum(job.folder.result.exists() for job in jobs if job.experiment not in winners):
        _log.warning(f"{seen} other runs of this grid have test scores from an earlier command")
    trials = [outcome for outcome in validated if isinstance(outcome, Record)]
    if done := [outcome for outcome in tested if isinstance(outcome, Record)]:
        publish.write_markdown(workspace.out)
        tables += [ranking.ranking(board) for board in make_boards(done, metric)]
        write_text(file, "\n".join(map(formats.markdown, tables)))
    results = Results(trials if split == "val" else done, tables, file if tables else None, trials)
    return checked([*validated, *tested], results)


def _metric(rank_by: str | None, scorer: Scorer) -> str:
    outputs = scorer.outputs
    if rank_by is None:
        choices = [*(name for name, column in outputs.items() if column.headline), *outputs]
        rank_by = "cider" if "cider" in outputs else choices[0]
    if rank_by not in outputs:
        raise unknown("score among those of --metrics:", rank_by, outputs)
    if reason := scorer.unavailable().get(rank_by):
        raise InputError(f"the trials cannot be ranked by {rank_by}, since {reason}")
    return rank_by


def _trials(
    entry: Entry,
    entries: Sequence[Entry],
    points: Sequence[Mapping[str, Any]],
    settings: Mapping[str, Any],
    setup: Setup,
) -> list[_Trial]:
    """One method's distinct trials, each named by its share of the grid."""
    found: dict[str, _Trial] = {}
    for point in points:
        changes = assign_settings(entries, {**settings, **point})[entry.name]
        experiment = setup.experiment(entry, changes)
        varied = assign_settings(entries, point)[entry.name]
        name = ", ".join(f"{key}={value}" for key, value in varied.items()) or entry.name
        found.setdefault(make_job(setup.workspace, experiment, 0).key, _Trial(name, experiment))
    return list(found.values())


def _rank(
    trials: Sequence[_Trial], metric: str, seeds: int, scorer: Scorer
) -> tuple[Table | None, Experiment | None]:
    """The table, and the winner. A failed trial might have won, so then there is none."""
    rows = [Row(t.name, tuple(t.records)) for t in trials if len(t.records) == seeds]
    if not rows:
        return None, None
    sign = -1 if scorer.outputs[metric].higher_is_better else 1
    means = {row.label: mean for row in rows if (mean := row.mean(metric)) is not None}
    if not means:
        reason = rows[0].first.metrics[metric].reason
        raise InputError(f"no trial has a {metric} on validation ({reason}); change --rank-by")
    rows.sort(key=lambda row: (row.label not in means, sign * means.get(row.label, 0)))
    unfinished = [trial.name for trial in trials if len(trial.records) < seeds]
    winner = next(trial.experiment for trial in trials if trial.name == rows[0].label)
    return sweep_table(Board(rows, metric), unfinished), None if unfinished else winner
