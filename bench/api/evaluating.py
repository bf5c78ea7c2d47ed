"""Trained models on other data, or scored in another way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.api.results import Paths, Results, as_paths
from bench.datasets import Dataset, DatasetReader, load_dataset
from bench.evaluation.evaluate import evaluate_run
from bench.launch.options import talking_runtime
from bench.progress import say
from bench.runs import machine
from bench.runs.experiment import find_methods
from bench.runs.folder import RunFolder
from bench.runs.score import ScoringOptions
from bench.runs.stored import DataSource, RunConfig, source_of
from methods.interface import Method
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

    runs: run folders, or folders that hold them.
    dataset, data: the dataset to test on, which may have a test split alone. A manifest with no
        split is tested whole. By default each run's own data is used, to add or change scores.
    split: train, val or test.
    method: the code of any plug-ins among the runs, as `FILE.py:CLASS` or as classes.
    device: where to generate; a GPU by default, if there is one.
    metrics, labeler, protocol, uncertain, reference_labels: as for `metrics.Scorer`. On its own
        data, a run that was scored with `builtin:chexpert` keeps that labeler by default.
    """
    folders = [folder for path in as_paths(runs) for folder in _run_folders(path)]
    plug_ins = {e.name: e.spec or e.cls for e in find_methods(method)} if method else {}
    runtime = talking_runtime(machine.choose_device(device))
    path = None if data is None else Path(data)
    loaded: dict[object, tuple[Dataset, DataSource, Scorer]] = {}
    asked = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    records = []
    for number, folder in enumerate(folders, 1):
        config = folder.read_config()
        is_own = (dataset is None and path is None) or (path and config.is_at(path))
        scoring = asked.for_run(folder) if is_own else asked
        key = (
            is_own and (config.dataset, config.data, str(config.dataset_options)),
            scoring is asked,
        )
        if key not in loaded:
            found, source = _load(dataset, path, config if is_own else None)
            loaded[key] = found, replace(source, split=split), scoring.scorer(found, split)
        say(f"[{number}/{len(folders)}] {folder.path}")
        records.append(evaluate_run(folder, *loaded[key], runtime, plug_ins.get(config.method)))
    return Results(records)


def _run_folders(path: Path) -> list[RunFolder]:
    if RunFolder(path).config.is_file():
        return [RunFolder(path)]
    inside = [RunFolder(file.parent) for file in sorted(path.glob("*/config.json"))]
    for folder in inside:
        if not folder.result.exists():
            say(f"note: {folder.path} has not finished, so it is left out")
    if finished := [folder for folder in inside if folder.result.exists()]:
        return finished
    raise InputError(f"{path} is not a run folder, and holds no finished one")


def _load(
    dataset: DatasetSpec, path: Path | None, own: RunConfig | None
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
