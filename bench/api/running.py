"""Training runs, ablations and sweeps, and testing trained models."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.ablations.ablation import load_ablation, run_ablation
from bench.ablations.sweep import combinations, run_sweep
from bench.datasets import Dataset, DatasetReader
from bench.evaluation import evaluate_runs
from bench.launch.schedule import launched, run_jobs
from bench.launch.setup import last_split, plan_run, refuse_folds, set_up
from bench.report.results import Paths, Results, as_paths, ranked
from bench.runs.experiment import assign_settings, find_methods, parse_seeds
from bench.runs.results import ScoringOptions
from bench.runs.search import find_records
from methods.interface import Method
from metrics.clinical.labels import Labeler
from metrics.registry import DEFAULT, MetricSpec


def run(
    methods: str | type[Method] | Sequence[str | type[Method]],
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    preset: str | None = None,
    seeds: int | str | Iterable[int] = 0,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    out: str | Path = "runs",
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler = "builtin",
    protocol: str | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
    slurm: Mapping[str, Any] | None = None,
    tensorboard: bool = False,
    constant: bool = True,
    stop_at: str = "test",
    folds: int | None = None,
) -> Results:
    """Train, generate and score each method with each seed, and return the runs' records.

    Finished runs are reused and unfinished ones resume. Bad input raises `metrics.InputError`
    before any work. If a run fails the others go on, and `RunsFailed` is raised at the end.

    methods: names, `FILE.py:CLASS`, or `Method` classes. A class runs in this process.
    dataset, data: the dataset's name and its path; either may be enough. The default is phantom.
    preset: one that `python -m bench list` shows. The default depends on the data and the device.
    seeds: one run for each.
    settings: such as {"epochs": 5, "dcl.retrieved": 2}; a plain key goes to all that have it.
    device: cpu, cuda or cuda:1; with several, divided by commas, or `all`, runs go side by side.
    out: where run folders and the leaderboard are written.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. Changing them
        scores finished runs again, and retrains nothing.
    slurm: submitit's parameters, to run on Slurm.
    tensorboard: also write each step's losses into the run folder, for TensorBoard.
    constant: add the two baselines that write one report for every study: one names findings,
        and the other, whose record comes last, is a frequent training report.
    stop_at: "validation" returns records of the validation split, and generates nothing for the
        test split. A later call without it goes on from the trained models.
    folds: cross-validate over all of the dataset's studies, in this many folds. Each record is of
        the pooled predictions. The folds contain the test split, so never choose settings by them.
    """
    seed_list, entries, split = (
        parse_seeds(seeds),
        find_methods(methods),
        last_split(stop_at, folds),
    )
    changes = assign_settings(entries, settings or {})
    scoring = vars(ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels))
    setup = set_up(dataset, data, preset, device, out, slurm, tensorboard, folds, **scoring)
    jobs = plan_run(setup, entries, changes, seed_list, split, constant)
    with launched(setup, jobs) as leads:
        outcomes = run_jobs(setup, jobs) if leads else []
    return ranked(outcomes, setup.workspace.out)


def ablate(
    ablation: str | Path,
    *,
    seeds: int | str | Iterable[int] = 0,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Results:
    """Run the rows of an ablation that have no result yet, write its table, and return the records.

    ablation: a built-in one's name, or a TOML file. The other arguments are those of `run`.
    """
    seed_list, loaded = parse_seeds(seeds), load_ablation(ablation)
    return run_ablation(loaded, set_up(**options), seed_list, settings or {})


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
    points, split = combinations(grid, settings), last_split(stop_at)
    assign_settings(entries, {**settings, **points[0]})  # a mistyped key is told before any loading
    return run_sweep(set_up(**options), entries, points, settings, seed_list, rank_by, split)


def evaluate(
    runs: Paths,
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    split: str = "test",
    method: str | type[Method] | Sequence[str | type[Method]] | None = None,
    device: str | None = None,
    out: str | Path = "runs",
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    protocol: str | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
) -> Results:
    """Test trained models, and return a record for each. Each is also stored, with its predictions,
    under `evaluations` in its run folder, and is not made twice.

    runs: run folders, folders that hold them, or a run's `model` folder. A cross-validation
        can only be scored again, but each of its folds has a model.
    dataset, data: the dataset to test on, which may have a test split alone. A manifest with no
        split is tested whole. By default each run's own data is used, to add or change scores.
    split: train, val or test.
    method: the code of any plug-ins among the runs, as `FILE.py:CLASS` or as classes; or
        `external:COMMAND` for the runs of an outside program.
    device: where to generate; a GPU by default, if there is one.
    out: where the evaluations of a model go, if it was copied out of its run.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. On its own
        data, a run that was scored with `builtin:chexpert` keeps that labeler by default.
    """
    scoring = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    path = None if data is None else Path(data)
    return Results(
        evaluate_runs(as_paths(runs), dataset, path, split, method, device, Path(out), scoring)
    )


def read_results(paths: Paths = "runs") -> Results:
    """The records at or under one path or several. Copies of a run count once."""
    return Results(find_records(as_paths(paths)).values())
