"""One run: train, predict and score, each stage picked up where it was left."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from bench.datasets.images import IMAGE_VERSION
from bench.datasets.inputs import inputs_digest
from bench.runs import machine
from bench.runs.folder import Card, Recipe, RunConfig, RunFolder, remove, source_of
from bench.runs.job import Job
from bench.runs.model import Model, finish_model, open_model, trained_model
from bench.runs.pooling import pool
from bench.runs.predict import predict
from bench.runs.results import rescore, score_predictions, write_result
from leaderboards.record import SEEN, DatasetInfo, Record, TrainedOn, Validation
from methods.interface import Method, Task
from metrics.base.errors import InputError
from metrics.base.hub import revisions
from metrics.base.storage import write_json
from metrics.clinical.labelers import load_labeler

_log = logging.getLogger(__name__)


def execute(job: Job) -> Record:
    """Do whatever the job's folder lacks. A cross-validation's folds must have finished."""
    folder, data, scorer = job.folder, job.workspace.data, job.scorer
    with folder.locked():
        if record := job.finished():  # by another process, meanwhile
            return record
        folder.error.unlink(missing_ok=True)
        scored, pooled = folder.record(), None
        if job.needs_model() and job.folds:
            pooled = pool(job)
        elif job.needs_model():
            if not (scored or _has_model(folder)):
                train(job)
            remove(folder.scratch)
            is_validated = folder.state().validation or not _validates(job)
            if job.split == "val" or not (folder.predictions.exists() and is_validated):
                generate(job)
        if job.split == "val":
            reports = folder.read_predictions(scorer.ids, folder.validation_predictions)
            return write_result(folder, scorer, reports, _record(job), split="val")
        if scored:
            return rescore(folder, scored, data.dataset, source_of(data.dataset, data.path), scorer)
        data.runtime.say("scoring")
        return score_predictions(folder, scorer, pooled or _record(job))


def _validates(job: Job) -> bool:
    """Validation reports may cost hours or money, so without training they must be asked for."""
    return job.split == "val" or (job.experiment.trains and not job.lean)


def _has_model(folder: RunFolder) -> bool:
    """For a run without a record. Damage is named, and the run trains again."""
    try:
        folder.state()
        if model := trained_model(folder):
            model.check()
        return model is not None
    except InputError as error:
        _log.warning(f"{error}; training again")
        folder.state_file.unlink(missing_ok=True)
        return False


def train(job: Job) -> None:
    """Train, or resume, and save the model in the job's folder."""
    experiment, data, folder = job.experiment, job.data, job.folder
    folder.forget_model()
    config = _config(job)
    write_json(folder.config, asdict(config))
    if alike := _trained_alike(job, job):
        _reuse(job, config, *alike)
        return
    method = job.method()
    # Caches are timed apart: the first seed would otherwise look slower than the rest.
    start = time.monotonic()
    warm_caches(job, method)
    folder.update_state(cache_seconds=folder.state().cache_seconds + time.monotonic() - start)
    _take_first_stage(job)
    task = job.task()
    _call_other_ranks(method, "train", folder)
    with _charted(task, folder.tensorboard if job.workspace.tensorboard else None) as given:
        method.train(given)
    task.log(folder.read_log())  # for the time, which a method that logs nothing has too
    folder.model.mkdir()
    method.save(folder.model)
    hardware = machine.hardware(data.runtime.device)
    hardware["precision"] = method.precision(experiment.config, data.runtime.device)
    card = _card(job, config, method.describe(), hardware, revisions(experiment.config))
    finish_model(folder, method, task, card, job.experiment.start)


def warm_caches(job: Job, method: Method) -> None:
    for studies in job.data.given(job.experiment.inputs).values():
        method.warm_cache(replace(studies, context=None))  # a prior may be a test reference


def _take_first_stage(job: Job) -> None:
    """Give a run that has not begun the model of its first stage, if a run beside it has that."""
    experiment = job.experiment
    first = experiment.entry.cls.first_stage(experiment.config)
    if first is None or any(job.folder.scratch.glob("*.safetensors")):
        return
    if (target := job.task().first_stage).exists():
        return
    alike = _trained_alike(job, replace(job, experiment=replace(experiment, config=first)))
    if alike and (run := alike[0].run) and (history := run.read_log()):
        job.data.runtime.say(f"going on from the model of {run.path}")
        job.folder.update_state(train_seconds=run.state().train_seconds)
        alike[0].copy_files(unfinished := target.with_suffix(".partial"))
        write_json(unfinished / "history.json", history)
        unfinished.rename(target)


def _trained_alike(job: Job, like: Job) -> tuple[Model, Method] | None:
    """A sound model beside `job` that differs from `like`'s only in the decoding, and it loaded."""
    path = job.folder.path
    for other in sorted(set(path.parent.glob(path.name.replace(job.key, "*"))) - {path}):
        try:
            model = trained_model(RunFolder(other))
            if model and model.card.training == like.training_key:
                return model, model.load_into(like.method())
        except InputError as error:
            _log.warning(f"not using the model in {other}: {error}")
    return None


def _reuse(job: Job, config: RunConfig, other: Model, method: Method) -> None:
    """Take the `other` run's model, calibrated for this run's decoding."""
    job.data.runtime.say(f"only the decoding differs from {other.path}, so using its model")
    folder, trainer = job.folder, other.run or job.folder
    folder.update_state(**vars(replace(trainer.state(), validation=None)))
    folder.write_log(trainer.read_log())
    task = job.task()
    is_changed = method.calibrate(task)
    folder.model.mkdir()
    if other.holds_reports and not method.holds_reports:  # its decoding's sentences stay behind
        method.save(folder.model)
    else:
        other.copy_files(folder.model)
    details = method.describe()
    if is_changed:
        method.save(folder.model)
    else:  # a loaded copy knows less than the one that was trained, but has this run's settings
        details = {key: value for key, value in details.items() if key == "pretrained_on"}
    card = _card(job, config, other.card.details | details, other.card.hardware, other.card.weights)
    finish_model(folder, method, task, card, job.experiment.start)


def _config(job: Job) -> RunConfig:
    experiment, data = job.experiment, job.data
    studies = data.given(experiment.inputs)
    seen = studies["test" if job.lean else "train"]
    return RunConfig(
        **asdict(source_of(data.dataset, data.path)),
        method=experiment.entry.name,
        code=experiment.entry.code,
        seed=job.seed,
        preset=experiment.preset,
        config=experiment.placeless(asdict(experiment.config)),
        inputs=tuple(sorted(experiment.inputs)),
        labeler=load_labeler(job.labeler).name,
        views=seen.views.shape[1],
        image_side=seen.pixels.shape[-1],
        image_version=IMAGE_VERSION,
        test_images=inputs_digest(studies["test"]),
        lean=job.lean,
    )


def _card(
    job: Job,
    config: RunConfig,
    details: dict[str, Any],
    hardware: dict[str, Any],
    weights: dict[str, str],
) -> Card:
    dataset, source = job.workspace.dataset, config.data and Path(config.data).name
    labeler = config.labeler if dataset.labels is None else "dataset"
    if not job.experiment.trains:
        details = details | {"trains": False}
    elif dataset.is_test_alone:
        details = details | {"chosen_on": "references"}
    else:
        details = details | {"training_labeler": labeler}
    split = "test" if dataset.is_test_alone else "train"
    return Card(
        **{item.name: getattr(config, item.name) for item in fields(Recipe)},
        method_version=job.version,
        experiment=job.key,
        overrides=job.experiment.recorded(job.experiment.overrides),
        trained_on=TrainedOn(**dataset.describe(split), source=source),
        training=job.training_key,
        files={},
        details=details,
        hardware=hardware,
        weights=weights,
    )


@contextmanager
def _charted(task: Task, folder: Path | None) -> Iterator[Task]:
    """The task, with what it logs also written for TensorBoard if there is a `folder`."""
    if folder is None:
        yield task
        return
    from torch.utils.tensorboard import SummaryWriter

    def write(group: str, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if isinstance(value, Real):
                writer.add_scalar(f"{group}/{name}", value, step)

    def log(history: Sequence[Mapping[str, float]]) -> None:
        task.log(history)
        if history:
            write("epoch", len(history), history[-1])

    with SummaryWriter(folder) as writer:
        yield replace(task, log=log, log_step=partial(write, "step"))


def generate(job: Job) -> None:
    """Score the validation split and, unless the job stops there, write the test predictions."""
    experiment, data, folder = job.experiment, job.data, job.folder
    # From the saved model, so that the scores are those of the files that are kept.
    method = open_model(folder.path).load_into(job.method())
    given = data.given(experiment.inputs)
    is_validated = folder.state().validation and folder.validation_predictions.exists()
    if _validates(job) and not is_validated:
        scorer = data.validation(job.labeler)
        _call_other_ranks(method, "val", folder)
        predictions = predict(method, given["val"], folder.unfinished, scorer.ids)
        reports = [each.report for each in predictions]
        scores = scorer.score(reports, resamples=0)
        validation = Validation(scores.distinct_reports, scores.metrics, scorer.shuffled(reports))
        folder.update_state(validation=validation)
        folder.write_validation_predictions(scorer.ids, reports)
    if job.split == "test":
        _call_other_ranks(method, "test", folder)
        # An attempt that was stopped has left its time with its chunks.
        spent = folder.state().generate_seconds if folder.unfinished.exists() else 0.0
        ids, start = data.dataset.split("test").ids, time.monotonic()
        try:
            predictions = predict(method, given["test"], folder.unfinished, ids)
        finally:
            folder.update_state(generate_seconds=spent + time.monotonic() - start)
        folder.write_predictions(ids, predictions)


def _call_other_ranks(method: Method, stage: str, folder: RunFolder) -> None:
    """Under torchrun, have the other ranks join in, if this method's work can be shared."""
    if method.distributed:
        from methods.training import distributed  # which needs torch

        distributed.from_first(lambda: (stage, folder.path.name))


def _record(job: Job) -> partial[Record]:
    state, facts = job.folder.state(), open_model(job.folder.path).facts()
    timings = {key: value for key, value in vars(state).items() if key.endswith("_seconds")}
    facts |= {
        "experiment": job.key,
        "method_version": job.version,
        "overrides": job.experiment.published(job.experiment.overrides),
        "config": job.experiment.published(asdict(job.experiment.config)),
        "versions": machine.versions() | facts["versions"],
    }
    if seen := job.seen_before(job.split):
        facts["details"] = facts["details"] | {SEEN: seen}
    return partial(
        Record,
        **facts,
        dataset=DatasetInfo(**job.workspace.dataset.describe(job.split)),
        validation=state.validation or Validation(),
        timings={key: round(value, 2) for key, value in timings.items()},
        history=job.folder.history(),
    )
