"""Training runs and ablations."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.ablations.spec import load_ablation, plan_ablation
from bench.api.results import Results, checked
from bench.datasets import Dataset, DatasetReader
from bench.evaluation import publish
from bench.launch.options import make_options, refuse_folds, set_up, stops_at_validation
from bench.launch.schedule import run_all
from bench.progress import warn
from bench.runs.experiment import assign_settings, configure, find_methods, parse_seeds
from leaderboards.record import Record
from leaderboards.rows import Row, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.plan import make_plan
from methods.interface import PIXELS, Method
from methods.registry import find
from metrics.base.errors import unknown
from metrics.base.storage import digest
from metrics.clinical.labels import Labeler
from metrics.registry import DEFAULT, MetricSpec, default_columns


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
    constant: add the baseline that writes one report for every study; its record comes last.
    stop_at: "validation" returns records of the validation split, and generates nothing for the
        test split. A later call without it goes on from the trained models.
    folds: cross-validate over all of the dataset's studies, in this many folds. Each record is of
        the pooled predictions. The folds contain the test split, so never choose settings by them.
    """
    seed_list, entries = parse_seeds(seeds), find_methods(methods)
    changes, validating = assign_settings(entries, settings or {}), stops_at_validation(stop_at)
    if validating:
        refuse_folds(folds, "--stop-at validation")
    setup = set_up(
        make_options(
            dataset=dataset,
            data=data,
            preset=preset,
            device=device,
            out=out,
            slurm=slurm,
            tensorboard=tensorboard,
            folds=folds,
            metrics=metrics,
            labeler=labeler,
            protocol=protocol,
            uncertain=uncertain,
            reference_labels=reference_labels,
        )
    )
    name, folder = setup.runner.dataset.name, setup.runner.out
    experiments = [configure(entry, setup.preset, name, changes[entry.name]) for entry in entries]
    jobs = [(experiment, seed) for seed in seed_list for experiment in experiments]
    if constant and "constant" not in changes:
        jobs.append((configure(find("constant"), setup.preset, name, {}), 0))

    outcomes = run_all(setup, jobs, validating)
    done = [outcome for outcome in outcomes if isinstance(outcome, Record)]
    if validating or not done:
        return checked(outcomes, Results(done))
    everything, signatures = publish.write_markdown(folder), {r.signature for r in done}
    _note_other_seeds(done, everything)
    boards = [board for board in make_boards(everything) if board.signature in signatures]
    tables = [make(board) for board in boards for make in (ranking.ranking, ranking.further_scores)]
    return checked(outcomes, Results(done, list(filter(None, tables)), folder / "leaderboard.md"))


def run_fold(
    methods: Sequence[str], seeds: Sequence[int], settings: Mapping[str, Any], **arguments: Any
) -> Results:
    """What a worker does for a cross-validation. `arguments` are `run`'s, and the `fold`."""
    options = {key: value for key, value in arguments.items() if key not in ("constant", "stop_at")}
    (entry,), setup = find_methods(methods), set_up(make_options(**options))
    experiment = configure(entry, setup.preset, setup.runner.dataset.name, settings)
    return checked(run_all(setup, [(experiment, seed) for seed in seeds]), Results([]))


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
    seed_list, loaded, settings = parse_seeds(seeds), load_ablation(ablation), settings or {}
    entries = [find(variant.method) for variant in loaded.rows]
    changes, setup = assign_settings(entries, settings), set_up(make_options(**options))
    runner, known = setup.runner, default_columns() | setup.runner.test.outputs
    for metric in loaded.metrics:
        if metric not in known:
            raise unknown(f"metric in {ablation}:", metric, known)
    extra = [name for name, column in runner.test.outputs.items() if column.headline]
    loaded.metrics.extend(
        m for m in extra if m not in default_columns() and m not in loaded.metrics
    )
    planned = plan_ablation(loaded, entries, setup.preset, runner.dataset.name, changes)
    jobs = [(experiment, seed) for seed in seed_list for experiment in planned if experiment]

    outcomes = run_all(setup, jobs)
    done = [(job[0], o) for job, o in zip(jobs, outcomes, strict=False) if isinstance(o, Record)]
    if not done:
        return checked(outcomes, Results([]))
    rows: list[Row | str] = []
    for variant, experiment in zip(loaded.rows, planned, strict=True):
        if own := tuple(record for source, record in done if source is experiment):
            rows.append(Row(variant.name, own))
        else:
            rows.append("failed" if experiment else "not applicable")
    written = {key: str(value) for key, value in settings.items()}
    conditions = digest(runner.digest_for(PIXELS), setup.preset, written, runner.test.signature)[:6]
    records = [record for _, record in done]
    plan = make_plan(loaded, rows, written, conditions)
    table, file = publish.write_new_ablation(runner.out, plan, records)
    publish.write_markdown(runner.out)
    return checked(outcomes, Results(records, [table], file))


def _note_other_seeds(done: Sequence[Record], everything: Sequence[Record]) -> None:
    """Say so where a row lacks seeds that were trained, since they were scored in another way."""
    for record in {record.experiment: record for record in done}.values():
        same = [
            r
            for r in everything
            if (r.experiment, r.dataset) == (record.experiment, record.dataset)
        ]
        shown = {r.seed for r in same if r.signature == record.signature}
        if others := sorted({r.seed or 0 for r in same if r.seed not in shown}):
            warn(
                f"{record.method} also has seeds that were scored in another way, and stand in a "
                f"table of their own; add {','.join(map(str, others))} to --seeds to rescore them"
            )
