"""The second stage: from a saved model to predictions."""

import time
from dataclasses import replace
from pathlib import Path

from bench.progress import warn
from bench.runs.chunks import FinishedChunks, chunks
from bench.runs.data import TrainingData
from bench.runs.experiment import Experiment
from bench.runs.folder import RunFolder
from leaderboards.record import Validation
from methods.interface import Method, Prediction, Runtime, Studies
from methods.models.external.config import ExternalConfig, named_command
from methods.registry import available, find
from methods.training import distributed
from metrics.base.errors import InputError, one_line
from metrics.clinical.labels import LABELS


def load_model(method: Method, folder: RunFolder) -> Method:
    folder.check_model()
    try:
        method.load(folder.path)
    except FileNotFoundError as error:
        raise InputError(f"the model in {folder.path} lacks a file: {one_line(error)}") from error
    except (KeyError, TypeError) as error:
        raise InputError(f"the model in {folder.path} is damaged: {one_line(error)}") from error
    return method


def load_method(folder: RunFolder, plug_in: str | type[Method] | None, runtime: Runtime) -> Method:
    """A run's trained method. Only the user can name a file of code or a command to run: a run
    folder never can."""
    config, command = folder.read_config(), named_command(plug_in)
    if command is not None:
        plug_in = "external"
    if not folder.state().trained:
        raise InputError(f"{folder.path} has not finished training; repeat its command to resume")
    if command and config.method != plug_in:
        raise InputError(f"{folder.path} is a run of {config.method}, which takes no command")
    if plug_in is None and config.method not in available():
        name = config.method
        raise InputError(f"{name} is a plug-in; name its code with --method FILE.py:{name}")
    entry = find(plug_in or config.method)
    if config.code not in (None, entry.code):
        warn(f"the code of {entry.name} is not what {folder.path} was trained with")
    settings = entry.cls.Config.parse(config.config)
    if isinstance(settings, ExternalConfig):
        if not command or command.isspace():
            raise InputError(
                "a run folder never starts a program; name it with --method 'external:COMMAND'"
            )
        settings = replace(settings, command=command)
    return load_model(entry.cls(settings, runtime), folder)


def predict(method: Method, studies: Studies, unfinished: Path | None = None) -> list[Prediction]:
    """`method.generate`, in as many calls as it needs, and with what it returns checked.

    unfinished: a folder in which each call's predictions are kept, and are found again.
    """
    calls = chunks(studies, method.studies_per_call())
    if len(calls) == 1 and method.studies_per_call() is None:
        return _generate(method, studies)
    store, found = unfinished and FinishedChunks(unfinished, studies), dict[int, Prediction]()
    for rows in calls:
        if store and (stored := store.read(rows)):
            found.update(zip(rows, stored, strict=True))
    if method.distributed:  # rank 0 alone has the folder, and all must make the same calls
        found = distributed.from_first(lambda: found)
    if found:
        method.runtime.say(f"{len(found):,} of {len(studies):,} reports were generated already")
    for rows in (rows for rows in calls if rows[0] not in found):
        method.runtime.progress("generating", len(found), len(studies))
        predictions = _generate(method, studies.take(rows))
        if store:
            store.write(rows, predictions)
        found.update(zip(rows, predictions, strict=True))
    method.runtime.progress("generating", len(studies), len(studies))
    return [found[row] for row in range(len(studies))]


def _generate(method: Method, studies: Studies) -> list[Prediction]:
    predictions = list(method.generate(studies))
    if len(predictions) != len(studies):
        raise InputError(f"generate returned {len(predictions)} reports for {len(studies)} studies")
    for prediction in predictions:
        if not (isinstance(prediction, Prediction) and isinstance(prediction.report, str)):
            raise InputError(
                "generate must return a list of methods.Prediction, each with its text"
            )
        if prediction.probabilities and set(prediction.probabilities) != set(LABELS):
            raise InputError("a prediction's probabilities must be keyed by all of metrics.LABELS")
    return predictions


def predict_own_splits(
    experiment: Experiment, data: TrainingData, folder: RunFolder, test: bool = True
) -> None:
    """Score the validation split and, with `test`, write the test split's predictions."""
    # From the saved model, so that the scores are those of the files that are kept.
    method = load_model(experiment.entry.cls(experiment.config, data.runtime), folder)
    if hasattr(experiment.config, "pretrained_on"):  # a model may be copied from another's run
        declared = {
            key: value for key, value in method.describe().items() if key == "pretrained_on"
        }
        folder.update_state(details=(folder.state().details or {}) | declared)
    given = data.given(experiment.inputs)
    if folder.state().validation is None or not folder.validation_predictions.exists():
        call_other_ranks(method, "val", folder)
        reports = [each.report for each in predict(method, given["val"], folder.unfinished)]
        scores = data.validation.score(reports, resamples=0)
        validation = Validation(
            scores.distinct_reports, scores.metrics, data.validation.shuffled(reports)
        )
        folder.update_state(validation=validation)
        folder.write_validation_predictions(data.validation.ids, reports)
    if test:
        call_other_ranks(method, "test", folder)
        # An attempt that was stopped has left its time with its chunks.
        spent = folder.state().generate_seconds if folder.unfinished.exists() else 0.0
        start = time.monotonic()
        try:
            predictions = predict(method, given["test"], folder.unfinished)
        finally:
            folder.update_state(generate_seconds=spent + time.monotonic() - start)
        folder.write_predictions(data.dataset.split("test").ids, predictions)


def call_other_ranks(method: Method, stage: str, folder: RunFolder) -> None:
    """Under torchrun, have the other ranks join in, if this method's work can be shared."""
    if method.distributed:
        distributed.from_first(lambda: (stage, folder.path.name))
