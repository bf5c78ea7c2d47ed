"""What `import bench` offers: a function for each command. They log and raise, and never exit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bench import comparing, datasets, drift, scoring
from bench.ablations.ablation import built_in_ablations, load_ablation, run_ablation
from bench.ablations.sweep import combinations, run_sweep
from bench.datasets import Dataset, DatasetReader, audit, download
from bench.datasets.audit import DataCheck as DataCheck
from bench.datasets.download import LICENCE as LICENCE
from bench.evaluation import evaluate_runs
from bench.launch.schedule import launched, run_jobs
from bench.launch.setup import last_split, none_trains, plan_run, refuse_folds, set_up
from bench.report import exports, publish
from bench.report.results import Paths, Results, as_paths, ranked
from bench.report.results import RunsFailed as RunsFailed
from bench.review import analysis
from bench.runs.experiment import (
    PRESET_SUMMARIES,
    assign_settings,
    find_methods,
    parse_seeds,
    settings_table,
)
from bench.runs.results import ScoringOptions
from bench.runs.search import find_records
from bench.runs.trained import Generated as Generated
from bench.runs.trained import Run as Run
from bench.runs.trained import generate_reports
from leaderboards import pretraining
from leaderboards.record import Record as Record
from leaderboards.tables.paper_spec import parse_row, split_rows
from methods import registry as method_registry
from methods.interface import Method
from metrics import registry as metric_registry
from metrics.base.errors import InputError
from metrics.base.settings import split_list
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler, Labels
from metrics.readers.reports import Reading
from metrics.registry import DEFAULT, MetricSpec

if TYPE_CHECKING:  # these are slow to import
    from bench.doctor import Check
    from bench.probe import Probe
    from bench.review.draw import Drawn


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
        Data without a split is divided at random, or tested whole if none of the methods trains.
    preset: one that `python -m bench list` shows. The default depends on the data and the device.
    seeds: one run for each.
    settings: such as {"epochs": 5, "dcl.retrieved": 2}; a plain key goes to all that have it.
    device: cpu, cuda or cuda:1; with several, divided by commas, or `all`, runs go side by side.
    out: where run folders and the leaderboard are written.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. Changing them
        scores finished runs again, and retrains nothing.
    slurm: submitit's parameters, to run on Slurm.
    tensorboard: also write each step's losses into the run folder, for TensorBoard.
    constant: add the baselines that write one report for every study, chosen for findings F1, the
        finding score, CIDEr and, last, BLEU-4.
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
    scored = vars(ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels))
    whole = split == "test" and none_trains(entries, changes, preset)
    setup = set_up(dataset, data, preset, device, out, slurm, tensorboard, folds, whole, **scored)
    jobs = plan_run(setup, entries, changes, seed_list, split, constant)
    with launched(setup, jobs) as leads:
        outcomes = run_jobs(setup, jobs) if leads else []
    return ranked(outcomes, setup.workspace.out)


def ablate(
    ablation: str | Path,
    *,
    method: str | type[Method] | None = None,
    seeds: int | str | Iterable[int] = 0,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Results:
    """Run the rows of an ablation that have no result yet, write its table, and return the records.

    ablation: a built-in one's name, or a TOML file.
    method: a subclass of the ablation's method, to take its place in every row.
    The other arguments are those of `run`.
    """
    seed_list, loaded = parse_seeds(seeds), load_ablation(ablation)
    return run_ablation(loaded, set_up(**options), seed_list, settings or {}, method)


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
        split is tested whole, and may have labels in place of reports.
        By default each run's own data is used, to add or change scores.
    split: train, val or test.
    method: the code of any plug-ins among the runs, as `FILE.py:CLASS` or as classes; or
        `external:COMMAND` for the runs of an outside program, and `chat:URL` for a served model's.
    device: where to generate; a GPU by default, if there is one.
    out: where the evaluations of a model go, if it was copied out of its run.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. On its own
        data, a run that was scored with `builtin:chexpert` keeps that labeler by default.
    """
    scored = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    path = None if data is None else Path(data)
    return Results(
        evaluate_runs(as_paths(runs), dataset, path, split, method, device, Path(out), scored)
    )


def read_results(paths: Paths = "runs") -> Results:
    """The records at or under one path or several. Copies of a run count once."""
    return Results(find_records(as_paths(paths)).values())


def load_run(
    path: str | Path, *, method: str | type[Method] | None = None, device: str | None = None
) -> Run:
    """Open a run folder, or a model's folder that was copied out of one.

    method: a plug-in's code, as `FILE.py:CLASS` or as the class, an outside program as
        `external:COMMAND`, or a server as `chat:URL`. A folder can never name any of them.
    device: where to generate; a GPU by default, if there is one.
    """
    return Run(Path(path).expanduser(), method, device)


def generate(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    *,
    group: int | Literal["folder"] | None = None,
    out: str | Path | None = None,
    indications: Sequence[str] | None = None,
    prior_reports: Sequence[str] | None = None,
    explain: bool = False,
    picture: str | Path | None = None,
    method: str | type[Method] | None = None,
    device: str | None = None,
) -> list[Generated]:
    """Write a report for each study among new images. For research, and not for patient care.

    run: a run folder, or a model's folder.
    images: image files, folders of them, or a manifest, which needs no reports.
    group: how many images in a row make a study, or "folder" if each folder is one. Without it,
        images share a study only by a manifest, DICOM's study id or a folder for each study.
    out: a new .csv or .jsonl file for the ids, images and reports.
    indications: a text for each study, for a model that reads them.
    prior_reports: likewise, the report of each patient's previous study.
    explain: add the probabilities and evidence to a .jsonl file.
    picture: a .png or .pdf file, in which to draw the graph that DCL grew for a single study.
    method: as for `load_run`.
    device: as for `load_run`.
    """
    paths = [images] if isinstance(images, str | Path) else images
    return generate_reports(
        load_run(run, method=method, device=device),
        [Path(path).expanduser() for path in paths],
        group,
        indications=indications,
        prior_reports=prior_reports,
        out=Path(out).expanduser() if out else None,
        explain=explain,
        picture=Path(picture).expanduser() if picture else None,
    )


def score(
    predictions: str | Path | Iterable[str],
    references: str | Path | Iterable[str] | None = None,
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    split: str = "test",
    protocol: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
    column: str | None = None,
    reference_column: str | None = None,
    id_column: str | None = None,
    reference_id_column: str | None = None,
    match_by_order: bool = False,
    strip_markup: bool = False,
    keep_markup: bool = False,
    restore_prose: bool = False,
    by: str | Sequence[str] = (),
    constant: bool = True,
    per_study: str | Path | None = None,
    name: str | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    inputs: str | Sequence[str] | None = None,
    pretrained_on: str | Sequence[str] | None = None,
) -> scoring.Scored:
    """Score anyone's predictions, with 95% intervals and their lead over the best constant report.

    predictions: a file, a run folder, or a list of reports in the order of the references.
    references: a file or a list. Or else `dataset`, `data` and `split` name them. By default they
        are a run's own, or stand beside the predictions in their file.
    protocol, metrics, labeler, uncertain, reference_labels: as for `metrics.Scorer`.
    column, reference_column, id_column, reference_id_column: the columns of the files, where they
        cannot be told from their names. Several are joined with `+`.
    match_by_order: match row for row, whatever ids there are.
    strip_markup: remove markup from the references and from a run's reports too, and score
        what cannot be removed as text.
    keep_markup: leave it in the predictions.
    restore_prose: give lower-case reports capitals, for the metrics that read ordinary text.
    by: what to slice the scores by.
    constant: False leaves out the constant reports, which saves a little time.
    per_study: a `.csv` file to write each study's scores and labels to.
    name: save the predictions as a leaderboard row of this name, in `out` or else in `runs`.
    seed: with `name`, rows of one name are pooled as seeds.
    inputs, pretrained_on: with `name`, what the model saw, and the datasets it was pretrained on.
    """
    row = None
    if name and name.strip():
        seen = None if inputs is None else sorted(set(split_list(_joined(inputs).lower())))
        known = None if pretrained_on is None else pretraining.declared(_joined(pretrained_on))
        row = scoring.SavedAs(name, seed, _path(out) or Path("runs"), seen, known)
    elif any(option is not None for option in (name, out, seed, inputs, pretrained_on)):
        raise InputError("a saved row needs --name NAME")
    columns = (column, reference_column, id_column, reference_id_column)
    request = scoring.Request(
        None if references is None else _reports(references),
        dataset,
        _path(data),
        ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels),
        Reading(*columns, match_by_order, strip_markup, split, keep_markup),
        restore_prose,
    )
    return scoring.score(request, _reports(predictions), by, constant, _path(per_study), row)


def compare(
    systems: Sequence[comparing.Side] | Mapping[str, comparing.Side],
    references: str | Path | Iterable[str] | None = None,
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    split: str = "test",
    protocol: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
    column: str | None = None,
    reference_column: str | None = None,
    id_column: str | None = None,
    reference_id_column: str | None = None,
    match_by_order: bool = False,
    strip_markup: bool = False,
    keep_markup: bool = False,
    restore_prose: bool = False,
    by: str | Sequence[str] = (),
) -> comparing.Comparison:
    """Test each system against the first, over the studies and over each system's seeds.

    systems: a list of them, or a dict by name. Each is a file, a run folder or a list of reports.
        For its seeds, give a list of those, a pattern such as `"dcl-*.csv"`, or a folder of runs.
    The other arguments are those of `score`.
    """
    columns = (column, reference_column, id_column, reference_id_column)
    request = scoring.Request(
        None if references is None else _reports(references),
        dataset,
        _path(data),
        ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels),
        Reading(*columns, match_by_order, strip_markup, split, keep_markup),
        restore_prose,
    )
    return comparing.compare(request, [systems] if isinstance(systems, str | Path) else systems, by)


def label(
    reports: str | Path | Iterable[str],
    out: str | Path | None = None,
    *,
    labeler: str | Labeler = "builtin",
    column: str | None = None,
    id_column: str | None = None,
    strip_markup: bool = False,
    keep_markup: bool = False,
) -> Labels:
    """The CheXpert labels of each report, as an array of (reports, 14) in the order of
    `metrics.LABELS`: 1 is present, 0 absent, -1 uncertain and NaN not mentioned.

    reports: a file, a run folder, or a list of reports.
    out: a CSV file to write them to, in the official labeler's columns.
    The other arguments are those of `score`.
    """
    reading = Reading(
        column, id_column=id_column, strip_markup=strip_markup, keep_markup=keep_markup
    )
    chosen = load_labeler(labeler) if isinstance(labeler, str) else labeler
    return scoring.label_reports(_reports(reports), reading, chosen, _path(out))


def label_findings(
    reports: str | Path | Iterable[str],
    out: str | Path | None = None,
    *,
    column: str | None = None,
    id_column: str | None = None,
    strip_markup: bool = False,
    keep_markup: bool = False,
) -> list[dict[str, Any]]:
    """A row for each finding of each report, with its presence, place, severity and change.

    reports: a file, a run folder, or a list of reports.
    out: a `.csv` or `.jsonl` file to write the rows to.
    The other arguments are those of `score`.
    """
    reading = Reading(
        column, id_column=id_column, strip_markup=strip_markup, keep_markup=keep_markup
    )
    return scoring.list_findings(_reports(reports), reading, _path(out))


def leaderboard(
    folders: Paths = "runs",
    *,
    out: str | Path | None = None,
    rank_by: str | None = None,
    cases: int = 0,
    by: str | Sequence[str] = (),
    data: str | Path | None = None,
    export: str | Path | None = None,
    bundled: bool = False,
) -> Results:
    """Rebuild the tables, plots and HTML page from result records, and return the records.

    folders: searched for `result.json` files.
    out: where the files go; the first folder by default.
    rank_by: the score that orders the rows; CIDEr by default.
    cases: how many studies to put in the page, with their images and reports.
    by: what to slice the scores by, in `slices.md` and `slices.json`.
    data: the dataset's folder, if `cases` or `by` need it and it has moved.
    export: a folder to copy the records to. They hold no report text.
    bundled: add the package's own rows on IU-Xray, with those of their scores that are comparable.
    """
    paths = as_paths(folders)
    place = _path(out) or (paths[0] if paths[0].is_dir() else paths[0].parent)
    records, tables = publish.rebuild(
        paths, place, rank_by, cases, by, _path(data), _path(export), bundled
    )
    return Results(records, tables, place / "leaderboard.md")


def table(
    sources: Paths = "runs",
    *,
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] | None = None,
    reference: str | None = None,
    board: str | None = None,
    caption: str | None = None,
    label: str | None = None,
    digits: int | None = None,
    wide: bool | None = None,
    out: str | Path | None = None,
) -> exports.WrittenTable:
    """Write a paper's table as LaTeX and Markdown, with a paragraph on how it was made. The result
    prints as the table, and lists its `files`.

    sources: folders of result records, a TOML file, or both. The other arguments override the file.
    rows: as the leaderboard labels them, or `quoted:METHOD`; `=NAME` after one renames it.
    columns: the headline scores by default.
    reference: the row that the others are tested against.
    board: part of a title or signature, if the records make several leaderboards.
    caption, label, digits: the caption as plain text, LaTeX's label, and the decimal places.
    wide: whether it spans both columns of the page; by default, if it needs to.
    out: the files' name; the TOML file's by default, or else `table`.
    """
    texts = [rows] if isinstance(rows, str) else rows
    return exports.write_table(
        as_paths(sources),
        _path(out),
        rows=[parse_row(row) for text in texts for row in split_rows(text)] or None,
        columns=_names(columns),
        reference=reference,
        board=board,
        caption=caption,
        label=label,
        digits=digits,
        wide=wide,
    )


def draw_review(
    folders: Paths = "runs",
    *,
    out: str | Path = "review.html",
    studies: int = 50,
    seed: int = 0,
    data: str | Path | None = None,
) -> "Drawn":
    """The command `review draw`: write a blind reader study's `page`, and beside it its `key`.

    folders: run folders, saved rows, or folders of them. Each method shows its first seed.
    out: the page, a new `.html` file.
    studies, seed: the size of the random sample, and its seed.
    data: the dataset's folder, if it has moved or the rows are saved ones. Nothing is downloaded.
    """
    from bench.review import draw  # it loads matplotlib and the extractor

    return draw.draw(as_paths(folders), Path(out).expanduser(), studies, seed, _path(data))


def read_review(key: str | Path, ratings: Paths) -> analysis.Review:
    """The command `review read`. The result prints as tables, and has the errors of the `methods`,
    their `differences`, the readers' `agreement`, the `metric_taus`, and the unblinded `ratings`.

    key: the file that `draw_review` wrote.
    ratings: the files that the readers saved, or folders of them.
    """
    return analysis.read(Path(key).expanduser(), as_paths(ratings))


def export(run: str | Path, file: str | Path, *, studies: str | Path | None = None) -> int:
    """Write a run's reports as ordinary prose, for other tools to score, and return their number.

    run: a run folder, or one of its evaluations.
    file: a new `.csv`, `.jsonl` or ReXrank-style `.json` file.
    studies: ReXrank's own file, to add the reports to a copy of.
    """
    return exports.export_reports(Path(run).expanduser(), Path(file).expanduser(), _path(studies))


def check(
    results: Paths,
    baseline: str | Path,
    *,
    tolerance: float | str | None = None,
    metrics: str | Sequence[str] | None = None,
    junit: str | Path | None = None,
) -> drift.Drift:
    """The drift gate. The verdict is true if it `passed`, prints as the command shows it, and lists
    `checks`, each with `row`, `metric`, `problem`, `expected`, `found`, `tolerance` and `noise`.

    results: searched for `result.json` files.
    baseline: the file that `update_baseline` wrote.
    tolerance: how far a score may move, as a share of it: 0.05 or "5%". By default a score must
        not move if the reports are the same, and otherwise by 6.5%, if its noise is no greater.
    metrics: the only scores to check, by their own names or their metrics'.
    junit: a file to write the checks to, as JUnit XML.
    """
    file = Path(baseline).expanduser()
    return drift.check(as_paths(results), file, _path(junit), tolerance, _names(metrics))


def update_baseline(
    results: Paths,
    baseline: str | Path,
    *,
    prune: bool = False,
    tolerance: float | str | None = None,
    metrics: str | Sequence[str] | None = None,
) -> list[str]:
    """Write the baseline that `check` compares with, and return the names of its rows.

    prune: drop the rows and scores that the file has and the results lack.
    tolerance, metrics: stored, as the defaults of later checks.
    """
    file = Path(baseline).expanduser()
    return list(drift.update(as_paths(results), file, prune, tolerance, _names(metrics)).rows)


def probe_run(
    run: str | Path,
    *,
    dataset: str | None = None,
    data: str | Path | None = None,
    method: str | type[Method] | None = None,
    device: str | None = None,
) -> "Probe":
    """Find whether a trained model uses its parts, by swapping each between validation studies.
    The result prints as a table, and has the scores `unchanged` and their changes by `components`.

    run: a run folder.
    dataset, data: the run's own dataset, if it is a plug-in or has moved.
    method: a plug-in's code, as `FILE.py:CLASS` or as a class; `external:COMMAND`; or `chat:URL`.
    device: a GPU by default, if there is one.
    """
    from bench import probe

    return probe.probe_run(Path(run).expanduser(), dataset, _path(data), method, device)


def diagnose(
    methods: str | type[Method] | Sequence[str | type[Method]] = "dcl,kb_align",
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str = "builtin",
    fetch: bool = False,
    show: Callable[["Check"], None] | None = None,
) -> list["Check"]:
    """The command `doctor`: find whether a run on IU-Xray would work here. Each check has a `name`,
    a `status` (ok, note or failed), a `detail` and a `remedy`.

    methods, preset, settings, device, metrics, labeler: as for `run`.
    fetch: download the weights that are absent. Otherwise only `chat` uses the network.
    show: called with each check as soon as it is known.
    """
    from bench.doctor import examine

    checks, entries = [], find_methods(methods)
    for each in examine(entries, preset, settings or {}, device, metrics, labeler, fetch):
        checks.append(each)
        if show:
            show(each)
    return checks


def load_dataset(
    dataset: str | type[DatasetReader] | None = None, data: str | Path | None = None
) -> Dataset:
    """Read a dataset's `splits`, each with its `len`, `ids`, `reports` and `attributes`. Its
    `torch_dataset` and `scorer` serve a training loop of your own.

    dataset: a name, `FILE.py:CLASS` or a class. The default is whatever is at `data`, or phantom.
    data: the dataset's folder, or a manifest. Without one, iu_xray is downloaded.
    """
    return datasets.load_dataset(dataset, data)


def fetch_data(name: str, out: str | Path | None = None) -> Path:
    """Download a dataset, and return its folder. Files that are there already are kept.

    name: iu_xray, which comes from NLM with R2Gen's split. The others need credentials.
    out: the folder; by default, one in the cache, where `dataset="iu_xray"` finds it.
    """
    return download.fetch_all(name, Path(out).expanduser() if out else download.default_folder())


def check_data(
    dataset: str | type[DatasetReader] | None = None, data: str | Path | None = None
) -> DataCheck:
    """Count a dataset's studies, read all of its images, and look for leaks between its splits.

    dataset: as for `load_dataset`.
    data: as for `load_dataset`.
    """
    return audit.check(load_dataset(dataset, data))


def available() -> dict[str, dict[str, str]]:
    """The command `list`: the methods, datasets, presets, metrics and ablations, by their names."""
    return {
        "Methods": method_registry.available(),
        "Datasets": datasets.registry.available(),
        "Presets": dict(PRESET_SUMMARIES),
        "Metrics": metric_registry.available(),
        "Ablations": {name: load_ablation(name).title for name in built_in_ablations()},
    }


def method_settings(method: str | type[Method], dataset: str | None = None) -> list[dict[str, str]]:
    """A row for each of a method's settings, with its value at each preset and its meaning.

    dataset: some values depend on it; iu_xray by default.
    """
    name = "iu_xray" if dataset is None else datasets.registry.find(dataset)[0]
    return settings_table(method_registry.find(method), name)


def _reports(given: str | Path | Iterable[str]) -> scoring.Reports:
    if isinstance(given, Mapping):  # whose keys would be scored
        raise InputError("give the reports as a list, in the references' order, and not as a dict")
    return Path(given).expanduser() if isinstance(given, str | Path) else list(given)


def _joined(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _names(names: str | Sequence[str] | None) -> list[str] | None:
    return split_list(names) if isinstance(names, str) else None if names is None else list(names)
