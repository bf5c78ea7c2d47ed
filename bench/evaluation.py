"""Trained models on any dataset's split: their own, scored in another way, or another's."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.datasets import Dataset, DatasetReader, load_dataset
from bench.datasets.inputs import given, inputs_digest
from bench.runs import machine
from bench.runs.experiment import find_methods
from bench.runs.folder import CARD, DataSource, RunFolder, folder_name, source_of
from bench.runs.folds import Fold, Pooled, divided
from bench.runs.model import Model, open_model
from bench.runs.predict import predict
from bench.runs.results import ScoringOptions, current, rescore, score_predictions
from bench.runs.search import EVALUATIONS
from leaderboards.record import SEEN, DatasetInfo, Record
from methods.interface import Method, Runtime, Studies
from methods.registry import available, find, split_private
from metrics.base.errors import InputError
from metrics.base.hub import scoring_on
from metrics.base.storage import digest, write_json
from metrics.core.signature import fingerprint, parts
from metrics.scorer import Scorer

_log = logging.getLogger(__name__)

DatasetSpec = str | type[DatasetReader] | Dataset | None
PlugIn = str | type[Method]


def evaluate_runs(
    paths: Sequence[Path],
    dataset: DatasetSpec,
    data: Path | None,
    split: str,
    method: PlugIn | Sequence[PlugIn] | None,
    device: str | None,
    out: Path,
    asked: ScoringOptions,
) -> list[Record]:
    """The arguments are `bench.evaluate`'s."""
    folders = [folder for path in paths for folder in _run_folders(path)]
    plug_ins = _plug_ins(method) if method else {}
    runtime = machine.talking_runtime(machine.choose_device(device))
    loaded: dict[object, tuple[Dataset, DataSource, Scorer]] = {}
    records = []
    for number, named in enumerate(folders, 1):
        model = None if named.fold_folders() else open_model(named.path)
        folder = _home(model, out) if model else named
        own = _own_source(folder, model, dataset, data, split)
        scoring = asked.for_run(folder) if own else asked
        is_divided = model is None or model.card.trained_on.folds
        key: tuple[object, ...] = (
            own and (own.dataset, own.data, str(own.dataset_options), own.unsplit_is_test),
            scoring is asked,
        )
        key += (is_divided and folder.path,)
        with scoring_on(runtime.device):
            if key not in loaded:
                found, source = _as_divided(folder, model, *_load(dataset, data, own))
                loaded[key] = found, replace(source, split=split), scoring.scorer(found, split)
            _log.info(f"[{number}/{len(folders)}] {folder.path}")
            if model:
                plug_in = plug_ins.get(model.card.method)
                records.append(_evaluate(model, folder, *loaded[key], runtime, plug_in))
            elif record := _rescore_pooled(folder, *loaded[key], or_skip=len(folders) > 1):
                records.append(record)
    if not records:
        raise InputError("none of these runs could be evaluated")
    return records


def _home(model: Model, out: Path) -> RunFolder:
    """The folder that holds a model's evaluations."""
    card = model.card
    name = folder_name(card.method, "copied", card.experiment, f"seed{card.seed}")
    return model.run or RunFolder(out.expanduser() / name)


def _own_source(
    folder: RunFolder, model: Model | None, dataset: DatasetSpec, data: Path | None, split: str
) -> DataSource | None:
    """Where the run's own data came from, if that is the data that is asked for."""
    is_unnamed = dataset is None and data is None
    if model and not model.run:
        if is_unnamed and not model.card.trained_on.synthetic:
            raise InputError(f"{model.path} holds no data, so name some with --data PATH")
        return None
    own = folder.read_source()
    if not (data and own.is_at(data)):
        return own if is_unnamed else None
    if split == "test" and model and not _was_trained(model):
        return replace(own, unsplit_is_test=not own.folds)
    return own


def _record(folder: RunFolder) -> Record:
    if record := folder.record():
        return record
    raise InputError(f"{folder.path} has not finished; repeat its command to resume")


def _was_trained(model: Model) -> bool:
    """The card of a built-in method may not say, and its settings then do."""
    card = model.card
    if card.code or card.method not in available():
        return card.details.get("trains", True)
    cls = find(card.method).given(card.config).cls
    return cls.trains(cls.Config.parse(card.config))


def _plug_ins(
    method: str | type[Method] | Sequence[str | type[Method]],
) -> dict[str, str | type[Method]]:
    if isinstance(method, str) and (named := split_private(method)):  # it may have commas
        return {find(named[0]).name: method}
    return {entry.name: entry.spec or entry.cls for entry in find_methods(method)}


def _run_folders(path: Path) -> list[RunFolder]:
    """Those of trained models, and of cross-validations."""

    def is_run(folder: RunFolder) -> bool:
        is_evaluation = folder.path.resolve().parent.name == EVALUATIONS
        return folder.config.is_file() or (not is_evaluation and bool(folder.fold_folders()))

    if (path / CARD).is_file() or is_run(RunFolder(path)):
        return [RunFolder(path)]
    inside = list(filter(is_run, map(RunFolder, sorted(path.glob("*/")))))
    for folder in inside:
        if not folder.result.exists():
            _log.info(f"note: {folder.path} has not finished, so it is left out")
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
        found = load_dataset(dataset, path, unsplit_is_test=own is None or own.unsplit_is_test)
    return found, source_of(found, path)


def _as_divided(
    folder: RunFolder, model: Model | None, dataset: Dataset, source: DataSource
) -> tuple[Dataset, DataSource]:
    """Wherever they lie, the studies that a run was cross-validated on are divided as they were
    then. Their standard test split has studies that its models trained on."""
    facts = model.card.trained_on if model else _record(folder).dataset
    if not facts.folds or isinstance(dataset, Fold | Pooled):
        return dataset, source
    with suppress(InputError):  # too few studies, so they are others
        found, record = divided(dataset, facts.folds, facts.fold), folder.record()
        if record:
            is_same = fingerprint(found.split("test").ids) == record.split_fingerprint
        else:
            is_same = model is not None and _is_own(model, found, machine.talking_runtime("cpu"))
        if is_same:
            return found, replace(source, folds=facts.folds, fold=facts.fold)
    return dataset, source


def _is_own(model: Model, dataset: Dataset, runtime: Runtime) -> bool:
    """Whether the dataset's test split is the one that came with the model's training data."""
    studies = given(dataset, "test", model.card.inputs, runtime, model.card.image_version)
    return inputs_digest(studies) == model.card.test_images


def _evaluate(
    model: Model,
    folder: RunFolder,
    dataset: Dataset,
    source: DataSource,
    scorer: Scorer,
    runtime: Runtime,
    plug_in: PlugIn | None,
) -> Record:
    """The record of the model on `source.split` of `dataset`, made if it is not there yet."""
    card, run = model.card, model.run and _record(folder)
    studies = given(dataset, source.split, card.inputs, runtime, card.image_version)
    if model.run and card.test_images is None:
        config = folder.read_config()
        is_own = source.dataset == config.dataset and config.is_at(source.data)
    else:
        is_own = _is_own(model, dataset, runtime)
    with folder.locked():
        if run:
            model = open_model(folder.path)  # taking the lock may have moved its files
            is_same = is_own and fingerprint(scorer.ids) == run.split_fingerprint
            if is_same and source.split == "test" and folder.predictions.exists():
                return rescore(folder, run, dataset, source, scorer)
        # The images are in no signature, so they name the folder, and the row if they are new.
        inputs = digest(scorer.ids, inputs_digest(studies))[:8]
        target = folder.evaluation(dataset.name, source.split, inputs, digest(scorer.signature)[:6])
        if record := current(target.record(), scorer):
            return record
        make_record = partial(replace, run) if run else partial(Record, **model.facts())
        details = {key: value for key, value in (run or card).details.items() if key != SEEN}
        facts = DatasetInfo(**dataset.describe(source.split))
        changes: dict[str, object] = {"dataset": facts, "details": details}
        was_trained = _was_trained(model)
        if not is_own:
            changes["trained_on"] = card.trained_on if was_trained else None
            changes["experiment"] = digest((run or card).experiment, inputs)[:10]
        if seen := was_trained and model.seen_in_training(studies):
            _log.warning(
                f"{seen:,} of these {len(studies):,} studies have an image that was trained on"
            )
            details[SEEN] = seen
        write_json(target.source, asdict(source))
        if not target.predictions.exists():
            alike = target.path.name.rpartition("-")[0]
            if earlier := next(folder.evaluations.glob(f"{alike}-*/predictions.jsonl"), None):
                target.copy_predictions(RunFolder(earlier.parent))
            else:
                method = model.load(plug_in, runtime)
                shown = _with_views(studies, card.views)
                predictions = predict(method, shown, target.unfinished, scorer.ids)
                target.write_predictions(scorer.ids, predictions)
        return score_predictions(target, scorer, partial(make_record, **changes))


def _with_views(studies: Studies, views: int) -> Studies:
    """As many images of each study as the model was trained on: the first ones, or some twice."""
    present = studies.views.shape[1]
    if present != views and len(studies.pixels):
        _log.info(
            f"note: this model takes {views} images of a study, and these studies have {present}"
        )
    return replace(studies, views=studies.views[:, np.arange(views) % present])


def _rescore_pooled(
    folder: RunFolder, dataset: Dataset, source: DataSource, scorer: Scorer, or_skip: bool
) -> Record | None:
    """The pooled predictions, scored in another way. On other data it is an error, `or_skip`."""
    run = _record(folder)
    if parts(scorer.signature).get("folds") == parts(run.signature).get("folds"):
        with folder.locked():
            return rescore(folder, run, dataset, source, scorer)
    reason = (
        f"{folder.path} was cross-validated on other studies or patients, and has no model of its "
        f"own; evaluate the folders of its folds, such as {folder.fold_folders()[0].path}"
    )
    if not or_skip:
        raise InputError(reason)
    _log.info(f"note: left out: {reason}")
    return None
