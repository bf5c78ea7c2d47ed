"""A dataset made ready for training: what all of the runs on it share."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset
from bench.datasets.inputs import given, inputs_digest, require_inputs
from bench.datasets.registry import BUILT_IN
from bench.runs.folder import RunFolder
from methods.interface import PIXELS, Runtime, Studies, Task
from metrics.base.cache import cached_array
from metrics.base.storage import digest
from metrics.clinical.labels import LABELS, Labeler, present
from metrics.scorer import Scorer


class TrainingData:
    def __init__(self, dataset: Dataset, path: Path | None, runtime: Runtime) -> None:
        self.dataset, self.path, self.runtime = dataset, path, runtime
        self._given: dict[frozenset[str], dict[str, Studies]] = {}
        self._digests: dict[frozenset[str], str] = {}
        self._validation: dict[str, Scorer] = {}

    @cached_property
    def studies(self) -> dict[str, Studies]:
        return self.dataset.studies(self.runtime)

    def given(self, inputs: frozenset[str]) -> dict[str, Studies]:
        """Each split as a method with these `inputs` gets it."""
        if inputs == PIXELS:
            return self.studies
        if inputs not in self._given:
            for name in self.dataset.splits:  # before any image is read
                require_inputs(self.dataset, name, inputs)
            pixels = self.studies if "pixels" in inputs else {}
            self._given[inputs] = {
                name: given(self.dataset, name, inputs, self.runtime, pixels=pixels.get(name))
                for name in self.dataset.splits
            }
        return self._given[inputs]

    def digest_for(self, inputs: frozenset[str]) -> str:
        """Changes with any id, report or given input, so changed data never meets an old run."""
        if inputs not in self._digests:
            dataset, splits = self.dataset, self.given(inputs).values()
            self._digests[inputs] = digest(
                dataset.name,
                [(rows.ids, rows.study_ids, rows.reports) for rows in dataset.splits.values()],
                [
                    (each.key, each.views.tolist()) if inputs == PIXELS else inputs_digest(each)
                    for each in splits
                ],
                None if dataset.labels is None else np.packbits(dataset.labels).tolist(),
                *([] if dataset.name in BUILT_IN else [asdict(dataset.text)]),
            )
        return self._digests[inputs]

    def validation(self, labeler: str = "builtin") -> Scorer:
        """The scorer that training sees. Nothing that scores the test split may reach it, or adding
        a metric or choosing another `--labeler` would change the model."""
        if labeler not in self._validation:
            cheap = ("bleu", "rouge", "cider", "ce")
            self._validation[labeler] = self.dataset.scorer("val", metrics=cheap, labeler=labeler)
        return self._validation[labeler]

    def labels(self, labeler: Labeler) -> NDArray[np.bool_]:
        """The training split's: the dataset's own, or the labeler's, which are cached."""
        reports = self.dataset.split("train").reports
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
        return np.array(stored[:])

    def task(
        self, seed: int, folder: RunFolder, inputs: frozenset[str], labeler: str = "builtin"
    ) -> Task:
        rows, validation = self.dataset.split("train"), self.validation(labeler)
        spent, start = folder.state().train_seconds, time.monotonic()

        def log(history: Sequence[Mapping[str, float]]) -> None:
            folder.write_log(history)
            folder.update_state(train_seconds=spent + time.monotonic() - start)

        def score(reports: Sequence[str]) -> dict[str, float]:
            metrics = validation.score(reports, resamples=0).metrics
            return {name: s.value for name, s in metrics.items() if s.value is not None}

        folder.scratch.mkdir(parents=True, exist_ok=True)
        return Task(
            studies=self.given(inputs)["train"],
            ids=rows.ids,
            study_ids=rows.study_ids,
            reports=self.dataset.tokenised,
            raw_reports=rows.reports,
            labels=self.labels(validation.labeler),
            labeler=validation.labeler,
            validation=self.given(inputs)["val"],
            score=score,
            seed=seed,
            scratch=folder.scratch,
            log=log,
            validation_reports=self.dataset.text.tokenise(self.dataset.split("val").reports),
            patients=rows.patients,
        )
