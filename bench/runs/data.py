"""A dataset made ready for training: what all of the runs on it share."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset
from bench.datasets.inputs import given, inputs_digest, require_inputs, without_pixels
from bench.datasets.registry import BUILT_IN
from bench.runs.folder import RunFolder
from methods.interface import PIXELS, Runtime, Studies, Task
from metrics.base.cache import cached_array
from metrics.base.errors import InputError
from metrics.base.storage import digest
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler, present
from metrics.scorer import Scorer


class TrainingData:
    def __init__(
        self, dataset: Dataset, path: Path | None, runtime: Runtime, is_lean: bool = False
    ) -> None:
        self.dataset, self.path, self.runtime, self.is_lean = dataset, path, runtime, is_lean
        self._given: dict[frozenset[str], dict[str, Studies]] = {}
        self._digests: dict[frozenset[str], str] = {}
        self._validation: dict[str, Scorer] = {}

    @cached_property
    def lean(self) -> "TrainingData":
        """The same for a method that needs no training image, and so no pass over them."""
        return TrainingData(self.dataset, self.path, self.runtime, is_lean=True)

    @cached_property
    def _read(self) -> Dataset:
        """With the splits whose inputs are read."""
        if not self.is_lean:
            return self.dataset
        splits = {name: rows for name, rows in self.dataset.splits.items() if name != "train"}
        return replace(self.dataset, splits=splits)

    @cached_property
    def studies(self) -> dict[str, Studies]:
        return self._read.studies(self.runtime)

    def given(self, inputs: frozenset[str]) -> dict[str, Studies]:
        """Each split as a method with these `inputs` gets it."""
        if inputs == PIXELS:
            return self.studies
        if inputs not in self._given:
            for name in self._read.splits:  # before any image is read
                require_inputs(self.dataset, name, inputs)
            pixels = self.studies if "pixels" in inputs else {}
            self._given[inputs] = {
                name: given(self.dataset, name, inputs, self.runtime, pixels=pixels.get(name))
                for name in self._read.splits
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
                *([dataset.truth.digest(dataset.split("test").ids)] if dataset.truth else []),
            )
        return self._digests[inputs]

    def validation(self, labeler: str = "builtin") -> Scorer:
        """The scorer that training sees. Nothing that scores the test split may reach it, or adding
        a metric or choosing another `--labeler` would change the model. With a test split alone it
        is of that split, for the constant reports, which are then chosen on it."""
        if labeler not in self._validation:
            cheap = ("bleu", "rouge", "cider", "ce")
            split = "test" if self.dataset.is_test_alone else "val"
            # R2Gen's protocol on any data, since the choice of an epoch is part of the model.
            options = {"metrics": cheap, "labeler": labeler, "protocol": None}
            self._validation[labeler] = self.dataset.scorer(split, **options)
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
        self,
        seed: int,
        folder: RunFolder,
        inputs: frozenset[str],
        labeler: str = "builtin",
        trains: bool = True,
    ) -> Task:
        """A method that never `trains` gets the training reports alone, for the sake of their form.
        Lean data gives no method training images or labels."""
        dataset, given = self.dataset, self.given(inputs)
        spent, start = folder.state().train_seconds, time.monotonic()
        if dataset.is_test_alone:
            rows = judges = dataset.split("test") if trains else dataset.split("test").take([])
            reports, validation = dataset.text.tokenise(rows.reports), given["test"]
        else:
            rows, judges = dataset.split("train"), dataset.split("val")
            reports, validation = dataset.tokenised, given["val"]
        reader, has_images = load_labeler(labeler), trains and "train" in given

        def log(history: Sequence[Mapping[str, float]]) -> None:
            folder.write_log(history)
            folder.update_state(train_seconds=spent + time.monotonic() - start)

        def score(reports: Sequence[str]) -> dict[str, float]:
            if not trains:
                raise InputError("a method that says that it does not train cannot use task.score")
            metrics = self.validation(labeler).score(reports, resamples=0).metrics
            return {name: s.value for name, s in metrics.items() if s.value is not None}

        folder.scratch.mkdir(parents=True, exist_ok=True)
        return Task(
            studies=given["train"] if has_images else without_pixels(0, 1),
            ids=rows.ids,
            study_ids=rows.study_ids,
            reports=reports,
            raw_reports=rows.reports,
            labels=self.labels(reader) if has_images else np.empty((0, len(LABELS)), np.bool_),
            labeler=reader,
            validation=validation if trains else without_pixels(0, 1),
            score=score,
            seed=seed,
            scratch=folder.scratch,
            log=log,
            validation_reports=dataset.text.tokenise(judges.reports) if trains else [],
            patients=rows.patients,
        )
