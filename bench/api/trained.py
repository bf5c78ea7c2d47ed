"""A stored run: its record, its predictions, and its model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.image_cache import in_memory, original_of_file
from bench.datasets.images import read_image, require_decoding
from bench.datasets.inputs import without_pixels
from bench.progress import say
from bench.runs import machine
from bench.runs.folder import RunFolder
from bench.runs.predict import load_method, predict
from bench.runs.stored import RunConfig
from leaderboards.record import Record
from methods.interface import PIXELS, Context, Method, Prediction, Prior, Runtime, Studies
from metrics.base.errors import InputError
from metrics.readers.reports import read_reports

Image = str | Path


class Run:
    """What `load_run` returns. The model is loaded when it is first used."""

    def __init__(self, path: Path, method: str | type[Method] | None, device: str | None) -> None:
        self.path, self._folder = path, RunFolder(path)
        self._plug_in, self._device = method, device
        if not self._folder.fold_folders():  # a cross-validation has a record and predictions alone
            self._config = self._folder.read_config()

    @cached_property
    def _config(self) -> RunConfig:
        return self._folder.read_config()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._config.config)

    @property
    def views(self) -> int:
        """How many images of each study the model takes."""
        return self._config.views

    @property
    def record(self) -> Record | None:
        """Its first scores, or None if it has not finished."""
        return self._folder.record()

    @property
    def predictions(self) -> dict[str, str]:
        """Its reports for the test split, by id."""
        rows = read_reports(self._folder.predictions)
        return dict(zip(rows.ids or (), rows.texts, strict=True))

    @cached_property
    def model(self) -> Method:
        runtime = Runtime(machine.choose_device(self._device))
        return load_method(self._folder, self._plug_in, runtime)

    @property
    def inputs(self) -> frozenset[str]:
        """What the model is given of each study: pixels, originals, indication or prior."""
        return frozenset(self._config.inputs)

    def generate(
        self,
        studies: Sequence[Image | Sequence[Image]],
        *,
        indications: Sequence[str] | None = None,
        prior_reports: Sequence[str] | None = None,
    ) -> list[Prediction]:
        """A prediction for each study, which is an image file or a list of its views' files.

        A model that takes a fixed number of views has them repeated where a study has fewer.
        `indications` and `prior_reports` have a text for each study, for a model that reads them.
        This is for research, and not for patient care.
        """
        if isinstance(studies, str | Path) or not studies:
            raise InputError("generate takes a list of studies, each a file or a list of files")
        files = [[study] if isinstance(study, str | Path) else list(study) for study in studies]
        if wrong := [len(study) for study in files if not 0 < len(study) <= self.views]:
            raise InputError(
                f"this model takes {self.views} views of each study; {wrong[0]} were given"
            )
        texts = zip(
            self._texts("indication", indications, len(files)),
            self._texts("prior", prior_reports, len(files)),
            strict=True,
        )
        given = self._images(files)
        if self.inputs != PIXELS:
            views = given.original_views or [()] * len(files)
            context = [
                Context(("",) * len(own), indication, Prior(prior) if prior else None)
                for own, (indication, prior) in zip(views, texts, strict=True)
            ]
            given = replace(given, context=context)
        predictions = predict(self.model, given)
        if self._config.synthetic:
            say("note: this model was trained on synthetic pictures")
        return predictions

    def _texts(self, kind: str, texts: Sequence[str] | None, count: int) -> Sequence[str]:
        if texts is None:
            if kind in self.inputs:
                say(f"note: this model reads a study's {kind}, and none was given")
            return [""] * count
        if kind not in self.inputs:
            raise InputError(f"this model does not read a study's {kind}")
        if isinstance(texts, str) or len(texts) != count:
            raise InputError(f"give one {kind} for each of the {count} studies")
        return texts

    def _images(self, files: Sequence[Sequence[Image]]) -> Studies:
        views = self.views
        require_decoding((file for study in files for file in study), self._config.image_version)
        studies = without_pixels(len(files), views)
        if "pixels" in self.inputs:
            if any(len(study) < views for study in files):
                say(f"note: this model takes {views} views of a study, so the images are repeated")
            read = partial(read_image, side=self._config.image_side)
            pixels = [[read(study[view % len(study)]) for view in range(views)] for study in files]
            studies = in_memory(np.array(pixels))
        if "originals" in self.inputs:
            originals = [[original_of_file(file) for file in study] for study in files]
            studies = replace(studies, original_views=originals)
        return studies


def load_run(
    path: str | Path, *, method: str | type[Method] | None = None, device: str | None = None
) -> Run:
    """Open a run folder.

    method: a plug-in's code, as `FILE.py:CLASS` or as the class, or an outside program as
        `external:COMMAND`. A folder can never name either.
    device: where to generate; a GPU by default, if there is one.
    """
    return Run(Path(path).expanduser(), method, device)
