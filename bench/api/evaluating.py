"""Trained models on other data, or scored in another way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.api.results import Paths, Results, as_paths
from bench.datasets import Dataset, DatasetReader, load_dataset
from bench.evaluation.evaluate import evaluate_run
from bench.evaluation.fold_runs import as_divided, rescore_pooled
from bench.launch.options import talking_runtime
from bench.progress import say
from bench.runs import machine
from bench.runs.experiment import find_methods
from bench.runs.folder import RunFolder
from bench.runs.score import ScoringOptions
from bench.runs.stored import DataSource, RunConfig, source_of
from leaderboards.search import EVALUATIONS
from methods.interface import Method
from methods.models.external.config import named_command
from metrics.base.errors import InputError
from metrics.clinical.labels import Labeler
from metrics.registry import DEFAULT, MetricSpec
from metrics.scorer import Scorer

DatasetSpec = str | type[DatasetReader] | Dataset | None


def evaluate(
    runs: Paths,
    *,
    dataset: DatasetSpec = None,
    data: str | Path | None = None,
    split: str = "test",
    method: str | type[Method] | Sequence[str | type[Method]] | None = None,
    device: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    protocol: str | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
) -> Results:
    """Test trained models, and return a record for each. Each is also stored, with its predictions,
    under `evaluations` in its run folder, and is not made twice.

    runs: run folders, or folders that hold them. A cross-validation can only be scored again, but
        the folder of each of its folds has a model.
    dataset, data: the dataset to test on, which may have a test split alone. A manifest with no
        split is tested whole. By default each run's own data is used, to add or change scores.
    split: train, val or test.
    method: the code of any plug-ins among the runs, as `FILE.py:CLASS` or as classes; or
        `external:COMMAND` for the runs of an outside program.
    device: where to generate; a GPU by default, if there is one.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. On its own
        data, a run that was scored with `builtin:chexpert` keeps that labeler by default.
    """
    folders = [folder for path in as_paths(runs) for folder in _run_folders(path)]
    plug_ins = _plug_ins(method) if method else {}
    runtime = talking_runtime(machine.choose_device(device))
    path = None if data is None else Path(data)
    loaded: dict[object, tuple[Dataset, DataSource, Scorer]] = {}
    asked = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    records = []
    for number, folder in enumerate(folders, 1):
        own = folder.read_source()
        is_own = (dataset is None and path is None) or (path and own.is_at(path))
        scoring = asked.for_run(folder) if is_own else asked
        key = (
            is_own and (own.dataset, own.data, str(own.dataset_options)),
            scoring is asked,
            own.folds and (own.folds, own.fold, own.dataset, own.data),
        )
        if key not in loaded:
            found, source = _load(dataset, path, own if is_own else None)
            found, source = as_divided(folder, found, source)
            loaded[key] = found, replace(source, split=split), scoring.scorer(found, split)
        say(f"[{number}/{len(folders)}] {folder.path}")
        if isinstance(own, RunConfig):
            records.append(evaluate_run(folder, *loaded[key], runtime, plug_ins.get(own.method)))
        elif record := rescore_pooled(folder, *loaded[key], or_skip=len(folders) > 1):
            records.append(record)
    if not records:
        raise InputError("none of these runs could be evaluated")
    return Results(records)


def _plug_ins(
    method: str | type[Method] | Sequence[str | type[Method]],
) -> dict[str, str | type[Method]]:
    if isinstance(method, str) and named_command(method) is not None:  # it may have commas
        return {"external": method}
    return {entry.name: entry.spec or entry.cls for entry in find_methods(method)}


def _run_folders(path: Path) -> list[RunFolder]:
    """Those of trained models, and of cross-validations."""

    def is_run(folder: RunFolder) -> bool:
        is_evaluation = folder.path.resolve().parent.name == EVALUATIONS
        return folder.config.is_file() or (not is_evaluation and bool(folder.fold_folders()))

    if is_run(RunFolder(path)):
        return [RunFolder(path)]
    inside = list(filter(is_run, map(RunFolder, sorted(path.glob("*/")))))
    for folder in inside:
        if not folder.result.exists():
            say(f"note: {folder.path} has not finished, so it is left out")
    if finished := [folder for folder in inside if folder.result.exists()]:
        return finished
    raise InputError(f"{path} is not a run folder, and holds no finished one")


def _load(
    dataset: DatasetSpec, path: Path | None, own: DataSource | None
) -> tuple[Dataset, DataSource]:
    """A run's `own` data is split as it was for training; other data only if it says how."""
    if own and dataset is None:
        found = own.load()
        path = Path(own.data) if own.data else None
    elif isinstance(dataset, Dataset):
        found = dataset
    else:
        found = load_dataset(dataset, path, unsplit_is_test=own is None)
    is_whole = own is None and not found.drawn_split
    return found, replace(source_of(found, path), unsplit_is_test=is_whole)
