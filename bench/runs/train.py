"""The first stage: from a dataset to a saved model."""

import shutil
import time
from contextlib import nullcontext
from dataclasses import asdict, replace

import numpy as np

from bench.datasets.images import IMAGE_VERSION
from bench.datasets.inputs import image_checksums, inputs_digest
from bench.progress import warn
from bench.runs import machine, tensorboard
from bench.runs.data import TrainingData
from bench.runs.experiment import Experiment
from bench.runs.folder import RunFolder
from bench.runs.predict import call_other_ranks, load_model
from bench.runs.stored import RunConfig, source_of
from methods.weights import revisions
from metrics.base.errors import InputError
from metrics.base.storage import save_arrays, write_json


def train(
    experiment: Experiment, data: TrainingData, seed: int, folder: RunFolder, charts: bool = False
) -> None:
    """Train, or resume, and save the model in `folder`. With `charts`, write TensorBoard's too."""
    runtime, training = data.runtime, data.key(experiment, training_only=True)
    folder.forget_predictions()
    write_json(folder.config, asdict(_config(experiment, data, seed)))
    if other := _trained_alike(experiment, data, folder):
        runtime.say(f"only the decoding differs from {other.path}, so using its model")
        _reuse(experiment, data, seed, folder, other)
        return
    method = experiment.entry.cls(experiment.config, runtime)
    if method.holds_reports:
        folder.mark_reports()
    # Caches are timed apart: the first seed would otherwise look slower than the rest.
    start = time.monotonic()
    for studies in data.given(experiment.inputs).values():
        if experiment.entry.code and not method.distributed:
            # A large cache is checked as it is indexed, and a plug-in may take the whole array.
            studies.pixels[:]
        method.warm_cache(replace(studies, context=None))  # a prior may be a test reference
    folder.update_state(cache_seconds=folder.state().cache_seconds + time.monotonic() - start)
    task = data.task(seed, folder, experiment.inputs)
    call_other_ranks(method, "train", folder)
    with tensorboard.charted(task, folder.tensorboard) if charts else nullcontext(task) as given:
        method.train(given)
    task.log(folder.read_log())  # for the time, which a method that logs nothing has too
    method.save(folder.path)
    save_arrays(folder.training_images, {"checksums": np.unique(image_checksums(task.studies))})
    folder.update_state(
        trained=True,
        training=training,
        files=folder.model_files(),
        details=method.describe(),
        hardware=machine.hardware(runtime.device),
        weights=revisions(experiment.config),
        validation=None,
    )
    shutil.rmtree(folder.scratch)


def _reuse(
    experiment: Experiment, data: TrainingData, seed: int, folder: RunFolder, other: RunFolder
) -> None:
    """Take `other`'s model, calibrated for this run's decoding."""
    method = load_model(experiment.entry.cls(experiment.config, data.runtime), other)
    changed = method.calibrate(data.task(seed, folder, experiment.inputs))
    shutil.rmtree(folder.scratch)
    folder.copy_training(other, trained=not changed)
    if changed:
        if method.holds_reports:
            folder.mark_reports()
        method.save(folder.path)
        details = (other.state().details or {}) | method.describe()
        folder.update_state(trained=True, files=folder.model_files(), details=details)


def _config(experiment: Experiment, data: TrainingData, seed: int) -> RunConfig:
    studies = data.given(experiment.inputs)["train"]
    return RunConfig(
        method=experiment.entry.name,
        code=experiment.entry.code,
        seed=seed,
        preset=experiment.preset,
        **asdict(source_of(data.dataset, data.path)),
        views=studies.views.shape[1],
        image_side=studies.pixels.shape[-1],
        image_version=IMAGE_VERSION,
        test_images=inputs_digest(data.given(experiment.inputs)["test"]),
        config=asdict(experiment.config),
        inputs=tuple(sorted(experiment.inputs)),
    )


def _trained_alike(
    experiment: Experiment, data: TrainingData, folder: RunFolder
) -> RunFolder | None:
    """A sound run beside this one whose settings differ only in the decoding."""
    training = data.key(experiment, training_only=True)
    pattern = folder.path.name.replace(data.key(experiment), "*")
    for path in sorted(set(folder.path.parent.glob(pattern)) - {folder.path}):
        other = RunFolder(path)
        try:
            state = other.state()
            is_alike = state.trained and state.training == training
            if is_alike and not other.is_outdated(asdict(experiment.config)):
                load_model(experiment.entry.cls(experiment.config, data.runtime), other)
                return other
        except InputError as error:
            warn(f"not using the model in {path}: {error}")
    return None
