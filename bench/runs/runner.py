"""One run: train → generate → score → record, each stage picked up where it was left."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset
from bench.runs import machine
from bench.runs.experiment import Experiment
from bench.runs.folder import FORMAT_VERSION, RunFolder, folder_name
from leaderboards.record import Record, scored_fields
from methods.interface import Method, Prediction, Runtime, Studies, Task
from methods.registry import available, find
from methods.training import distributed
from metrics.base.errors import InputError, one_line
from metrics.base.storage import cached_array, digest, write_json
from metrics.clinical.labels import LABELS, present
from metrics.readers.reports import read_reports
from metrics.scorer import FIRST_LABELER
from metrics.text import java


class Runner:
    """Holds what all runs on one dataset share."""

    def __init__(self, dataset: Dataset, data: Path | None, out: Path, runtime: Runtime) -> None:
        self.dataset, self.data, self.out, self.runtime = dataset, data, out, runtime
        self.test = dataset.scorer("test")
        self.validation = dataset.scorer(
            "val", metrics=("bleu", "rouge", "cider", "ce"), labeler=FIRST_LABELER
        )

    @cached_property
    def studies(self) -> dict[str, Studies]:
        return self.dataset.studies(self.runtime)

    @cached_property
    def data_key(self) -> str:
        """Changes with any id, report or pixel, so a changed dataset never meets an old run."""
        return digest(
            self.dataset.name,
            [(rows.ids, rows.study_ids, rows.reports) for rows in self.dataset.splits.values()],
            [(studies.key, studies.views.tolist()) for studies in self.studies.values()],
            None if self.dataset.labels is None else np.packbits(self.dataset.labels).tolist(),
        )

    @cached_property
    def labels(self) -> NDArray[np.bool_]:
        """The training split's: the dataset's own, or the labeler's, which are cached."""
        reports, labeler = self.dataset.splits["train"].reports, self.validation.labeler
        if self.dataset.labels is not None:
            return self.dataset.labels
        if self.runtime.cache is None:
            return present(labeler.label(reports))
        stored = cached_array(
            self.runtime.cache / "labels" / f"{digest(labeler.name, reports)[:32]}.bool",
            (len(reports), len(LABELS)),
            np.bool_,
            lambda start, stop: present(labeler.label(reports[start:stop])),
            4096,
            lambda done, total: self.runtime.progress("labelling reports", done, total),
        )
        return np.array(stored)

    def key(self, experiment: Experiment, training_only: bool = False) -> str:
        entry, settings = experiment.entry, experiment.config.identity(training_only)
        version = entry.cls.version_for(experiment.config)
        later = [] if version == 1 else [version]
        return digest(entry.name, entry.code, settings, self.data_key, *later)[:10]

    def folder(self, experiment: Experiment, seed: int) -> RunFolder:
        parts = (experiment.entry.name, self.dataset.name, self.key(experiment), f"seed{seed}")
        return RunFolder(self.out / folder_name(*parts))

    def finished(self, experiment: Experiment, seed: int) -> Record | None:
        """The run's record, unless it has none or lacks a METEOR score that can now be had."""
        folder = self.folder(experiment, seed)
        record = folder.record()
        if record and record.value("meteor") is None and not java.unavailable():
            return None if folder.predictions.exists() else record
        return record

    def task(self, seed: int, folder: RunFolder) -> Task:
        spent, start = folder.state().get("train_seconds", 0.0), time.monotonic()

        def log(history: Any) -> None:
            folder.write_log(history)
            folder.update_state(train_seconds=spent + time.monotonic() - start)

        def score(reports: Sequence[str]) -> dict[str, float]:
            metrics = self.validation.score(reports, resamples=0).metrics
            return {name: s.value for name, s in metrics.items() if s.value is not None}

        folder.scratch.mkdir(parents=True, exist_ok=True)
        rows = self.dataset.splits["train"]
        return Task(
            studies=self.studies["train"],
            ids=rows.ids,
            study_ids=rows.study_ids,
            reports=self.dataset.tokenised,
            raw_reports=rows.reports,
            labels=self.labels,
            validation=self.studies["val"],
            score=score,
            seed=seed,
            scratch=folder.scratch,
            log=log,
        )

    def run(self, experiment: Experiment, seed: int) -> Record:
        folder = self.folder(experiment, seed)
        with folder.locked():
            if record := self.finished(experiment, seed):  # by another process, meanwhile
                return record
            folder.error.unlink(missing_ok=True)
            if "details" not in folder.state():
                self._train(experiment, seed, folder)
            if not folder.predictions.exists():
                self._generate(experiment, folder)
            return self._score(experiment, seed, folder)

    def _train(self, experiment: Experiment, seed: int, folder: RunFolder) -> None:
        write_json(
            folder.config,
            {
                "format_version": FORMAT_VERSION,
                "method": experiment.entry.name,
                "seed": seed,
                "preset": experiment.preset,
                "dataset": self.dataset.name,
                "dataset_options": self.dataset.options,
                "synthetic": self.dataset.synthetic,
                "data": self.data and str(self.data.expanduser().resolve()),
                "views": self.studies["train"].views.shape[1],
                "image_side": self.studies["train"].pixels.shape[-1],
                "config": asdict(experiment.config),
            },
        )
        training = self.key(experiment, training_only=True)
        pattern = folder.path.name.replace(self.key(experiment), "*")
        for other in map(RunFolder, sorted(self.out.glob(pattern))):
            if other.state().get("training") == training:
                self.runtime.say(f"only the decoding differs from {other.path}, so using its model")
                return folder.copy_training(other)
        method = experiment.entry.cls(experiment.config, self.runtime)
        if method.holds_reports:
            folder.mark_reports()
        # Caches are timed apart: the first seed would otherwise look slower than the rest.
        start = time.monotonic()
        for studies in self.studies.values():
            method.warm_cache(studies)
        cache_seconds = folder.state().get("cache_seconds", 0.0) + time.monotonic() - start
        folder.update_state(cache_seconds=cache_seconds)
        task = self.task(seed, folder)
        _call_other_ranks(method, "train", folder)
        method.train(task)
        task.log(folder.history())
        method.save(folder.path)
        hardware = machine.hardware(self.runtime.device)
        folder.update_state(details=method.describe(), hardware=hardware, training=training)
        shutil.rmtree(folder.scratch)

    def _generate(self, experiment: Experiment, folder: RunFolder) -> None:
        # From the saved model, so that the scores are those of the files that are kept.
        method = experiment.entry.cls(experiment.config, self.runtime)
        method.load(folder.path)
        _call_other_ranks(method, "generate", folder)
        reports = [prediction.report for prediction in predict(method, self.studies["val"])]
        scores = self.validation.score(reports, resamples=0)
        shuffled = self.validation.shuffled(reports)
        validation = {
            "distinct_reports": scores.distinct_reports,
            "metrics": {name: {"value": score.value} for name, score in scores.metrics.items()},
            "shuffled": {name: {"value": score.value} for name, score in shuffled.items()},
        }
        start = time.monotonic()
        predictions = predict(method, self.studies["test"])
        folder.update_state(validation=validation, generate_seconds=time.monotonic() - start)
        folder.write_predictions(self.test.ids, predictions)

    def _score(self, experiment: Experiment, seed: int, folder: RunFolder) -> Record:
        self.runtime.say("scoring")
        start, state = time.monotonic(), folder.state()
        reports = read_reports(folder.predictions).aligned(self.test.ids)
        probabilities = folder.read_probabilities(self.test.ids)
        scored = scored_fields(self.test, reports, self.test.score(reports), probabilities)
        state["score_seconds"] = time.monotonic() - start
        labeler = self.validation.labeler.name if self.dataset.labels is None else "dataset"
        record = Record(
            method=experiment.entry.name,
            seed=seed,
            experiment=self.key(experiment),
            preset=experiment.preset,
            overrides=experiment.overrides,
            config=asdict(experiment.config),
            dataset=self.dataset.describe(),
            validation=state["validation"],
            details=state["details"] | {"training_labeler": labeler},
            timings={key: round(state[key], 2) for key in state if key.endswith("_seconds")},
            hardware=state["hardware"],
            versions=machine.versions(),
            history=folder.history(),
            **scored,
        )
        write_json(folder.result, record.as_json())
        return record


def _call_other_ranks(method: Method, stage: str, folder: RunFolder) -> None:
    """Under torchrun, have `torchrun.follow` join in, if this method's work can be shared."""
    if method.distributed:
        distributed.from_first(lambda: (stage, folder.path.name))


def load_method(folder: RunFolder, plug_in: str | None, device: str | None) -> Method:
    """A run's trained method. Only the user can name a file of code: a run folder never can."""
    config = folder.read_config()
    if "details" not in folder.state():
        raise InputError(f"{folder.path} has not finished training; repeat its command to resume")
    if plug_in is None and config["method"] not in available():
        name = config["method"]
        raise InputError(f"{name} is a plug-in; name its code with --method FILE.py:{name}")
    cls = find(plug_in or config["method"]).cls
    method = cls(cls.Config.parse(config["config"]), Runtime(machine.choose_device(device)))
    try:
        method.load(folder.path)
    except (KeyError, TypeError) as error:
        raise InputError(f"the model in {folder.path} is damaged: {one_line(error)}") from error
    return method


def predict(method: Method, studies: Studies) -> list[Prediction]:
    """`method.generate`, with what it returns checked."""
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
