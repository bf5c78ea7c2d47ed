"""Sweeps: settings are chosen on validation, and only the winner meets the test split."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from bench.api.results import Results, checked
from bench.evaluation import publish
from bench.launch.options import Setup, make_options, refuse_folds, set_up, stops_at_validation
from bench.launch.schedule import Outcome, launched
from bench.progress import say, warn
from bench.runs.experiment import Experiment, assign_settings, configure, find_methods, parse_seeds
from bench.runs.folder import folder_name
from bench.runs.grid import combinations
from bench.runs.runner import Runner
from leaderboards.record import Record
from leaderboards.render import formats
from leaderboards.rows import Board, Row, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.sweep import sweep_table
from leaderboards.tables.table import Table
from methods.interface import Method
from methods.registry import Entry
from metrics.base.errors import InputError, unknown
from metrics.base.storage import digest, write_text
from metrics.scorer import Scorer


@dataclass
class _Trial:
    name: str
    experiment: Experiment
    records: list[Record] = field(default_factory=list)
    """On validation, one for each seed that has finished."""


def sweep(
    methods: str | type[Method] | Sequence[str | type[Method]],
    grid: Mapping[str, Any],
    *,
    rank_by: str | None = None,
    seeds: int | str | Iterable[int] = 0,
    settings: Mapping[str, Any] | None = None,
    stop_at: str = "test",
    **options: Any,
) -> Results:
    """Train every combination of settings, rank them on validation, and test only the winner.

    It returns the winner's test records, and their `trials` are every trial's validation records.
    A repeated call resumes. If a trial fails, no winner is tested and `RunsFailed` is raised.

    methods: as for `run`. Each method has its own winner.
    grid: the values to try for each setting, such as {"epochs": [5, 10], "dcl.retrieved": [1, 3]}.
    rank_by: the score whose mean over seeds decides; cider by default. The first of equals wins.
    stop_at: "validation" ranks the trials, tests none, and returns their validation records.
    The other arguments are those of `run`, but for `folds`.
    """
    refuse_folds(options.get("folds"), "a sweep")
    seed_list, entries, settings = parse_seeds(seeds), find_methods(methods), settings or {}
    points, only_validates = combinations(grid, settings), stops_at_validation(stop_at)
    assign_settings(entries, {**settings, **points[0]})  # a mistyped key is told before any loading
    setup = set_up(make_options(**options))
    runner = cast(Runner, setup.runner)
    metric = _metric(rank_by, runner.val)
    groups = [_trials(entry, entries, points, settings, setup) for entry in entries]
    runs = [(trial, seed) for seed in seed_list for trials in groups for trial in trials]
    jobs = [(trial.experiment, seed) for trial, seed in runs]

    with launched(setup, jobs, validating=True) as start:
        if start is None:
            return Results([])
        validated = start(jobs, True)
        for (trial, _), outcome in zip(runs, validated, strict=True):
            if isinstance(outcome, Record):
                trial.records.append(outcome)
        ranked = [_rank(trials, metric, len(seed_list), runner.val) for trials in groups]
        tables = [table for table, _ in ranked if table]
        name = folder_name(
            "sweep",
            digest([runner.folder(*job).path.name for job in jobs], metric, runner.val.signature)[
                :10
            ],
        )
        file = runner.out / f"{name}.md"
        if tables:
            write_text(file, "\n".join(map(formats.markdown, tables)))
        winners = [winner for _, winner in ranked if winner and not only_validates]
        for winner in winners:
            say(f"testing the winner, {winner.label}")
        chosen = [(winner, seed) for seed in seed_list for winner in winners]
        tested: list[Outcome] = start(chosen, False)

    if seen := sum(runner.folder(*job).result.exists() for job in jobs if job not in chosen):
        warn(f"{seen} other runs of this grid have test scores from an earlier command")
    trials = [outcome for outcome in validated if isinstance(outcome, Record)]
    if done := [outcome for outcome in tested if isinstance(outcome, Record)]:
        publish.write_markdown(runner.out)
        tables += [ranking.ranking(board) for board in make_boards(done, metric)]
        write_text(file, "\n".join(map(formats.markdown, tables)))
    results = Results(trials if only_validates else done, tables, file if tables else None, trials)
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
        experiment = configure(entry, setup.preset, setup.runner.dataset.name, changes)
        varied = assign_settings(entries, point)[entry.name]
        name = ", ".join(f"{key}={value}" for key, value in varied.items()) or entry.name
        found.setdefault(setup.runner.key(experiment), _Trial(name, experiment))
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
