"""A method's whole life in small: one training step, saving, loading and one report."""

import errno
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.datasets.dataset import Dataset, Split
from bench.datasets.inputs import given
from bench.datasets.phantom.studies import phantom
from bench.doctor.check import Check
from bench.runs.experiment import Experiment
from methods.interface import Runtime, Task
from metrics import load_labeler
from metrics.base.errors import one_line
from metrics.clinical.labels import present
from metrics.references import FIRST_LABELER

_STUDIES_WITHOUT_BATCHES = 40


def check_step(experiment: Experiment, device: str, why_smaller: str | None = None) -> Check:
    """`why_smaller` is the reason, if `experiment` only stands in for the one asked for."""
    name, start = f"{experiment.entry.name} step", time.monotonic()
    place = f"at preset {experiment.preset} on {device}"
    try:
        with tempfile.TemporaryDirectory() as folder:
            words = len(_train_and_generate(experiment, Runtime(device), Path(folder)).split())
    except Exception as error:  # whatever a library, a driver or a plug-in raises
        detail = f"{place}: {type(error).__name__}: {one_line(error, 400)}"
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Check(name, "note", f"not tried {detail}", "set TMPDIR to a larger disk")
        if "out of memory" in str(error):
            return Check(name, "failed", detail, "try a smaller --set batch_size=…")
        return Check(name, "failed", detail, "try --device cpu, to learn if the device is at fault")
    seconds = time.monotonic() - start
    detail = f"trained, saved, loaded and wrote {words} words {place}, in {seconds:.1f} s"
    if why_smaller:
        remedy = "repeat where the job will run, once the weights are there"
        return Check(name, "note", f"{detail}; not at full size, since {why_smaller}", remedy)
    return Check(name, "ok", detail)


def _train_and_generate(experiment: Experiment, runtime: Runtime, folder: Path) -> str:
    config = experiment.config
    if hasattr(config, "epochs"):
        config = replace(config, **{"epochs": min(config.epochs, 1)})
    # One batch of the real size, so that a card with too little memory fails here.
    task = _task(
        getattr(config, "batch_size", _STUDIES_WITHOUT_BATCHES), experiment.inputs, runtime, folder
    )
    (folder / "model").mkdir()
    method = experiment.entry.cls(config, runtime)
    method.train(task)
    method.save(folder / "model")
    method = experiment.entry.cls(config, runtime)
    method.load(folder / "model")
    (prediction,) = method.generate(task.validation.take(slice(1)))
    return prediction.report


def _task(size: int, inputs: frozenset[str], runtime: Runtime, scratch: Path) -> Task:
    # Fewer studies would have no word frequent enough for a vocabulary.
    dataset = with_context(phantom((max(size, 8), 2, 1)))
    rows = dataset.splits["train"]
    scorer = dataset.scorer("val", metrics=("bleu", "rouge", "cider", "ce"))

    def score(reports: Sequence[str]) -> dict[str, float]:
        scores = scorer.score(reports, resamples=0).metrics
        return {name: each.value for name, each in scores.items() if each.value is not None}

    return Task(
        studies=given(dataset, "train", inputs, runtime),
        ids=rows.ids,
        study_ids=rows.study_ids,
        reports=dataset.tokenised,
        raw_reports=rows.reports,
        labels=present(load_labeler(FIRST_LABELER).label(rows.reports)),
        validation=given(dataset, "val", inputs, runtime),
        score=score,
        seed=0,
        scratch=scratch,
        log=lambda history: None,
        validation_reports=dataset.text.tokenise(dataset.splits["val"].reports),
    )


def with_context(dataset: Dataset) -> Dataset:
    """With made-up indications and dates, for a method that reads them."""
    return replace(dataset, splits={name: _dated(each) for name, each in dataset.splits.items()})


def _dated(split: Split) -> Split:
    rows = range(len(split.ids))
    return replace(
        split,
        patients=[split.ids[row - row % 2] for row in rows],
        indications=[("Cough and fever.", "Chest pain.")[row % 2] for row in rows],
        dates=[str(2000 + row % 2) for row in rows],
    )
