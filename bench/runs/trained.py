"""A stored run: its record, its predictions, and its model's reports for new images."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.grouping import Group, find_studies
from bench.datasets.image_cache import in_memory, original_of_file, read_each
from bench.datasets.images import read_image, require_decoding
from bench.datasets.inputs import without_pixels
from bench.datasets.samples import Sample, with_images
from bench.runs import machine
from bench.runs.explanation import describe, draw_graph
from bench.runs.folder import CARD, Recipe, RunFolder
from bench.runs.model import Model, open_model
from bench.runs.predict import predict
from leaderboards.record import Record
from leaderboards.render.formats import spreadsheet
from methods.interface import PIXELS, Context, Method, Prediction, Prior, Runtime, Studies
from metrics.base.errors import InputError, first_few
from metrics.base.progress import Progress
from metrics.base.storage import write_text
from metrics.core.prose import restore_prose
from metrics.readers.reports import read_reports

_log = logging.getLogger(__name__)

Image = str | Path


class Run:
    """What `load_run` returns. The model is loaded when it is first used."""

    def __init__(self, path: Path, method: str | type[Method] | None, device: str | None) -> None:
        self.path, self._plug_in, self._device = path, method, device
        self._folder: RunFolder | None = RunFolder(path)
        if (path / CARD).is_file():
            self._folder = self._stored.run
        elif not self._folder.fold_folders():  # a cross-validation has a record and predictions
            self._folder.read_config()  # which says what else the folder is

    @cached_property
    def _stored(self) -> Model:
        return open_model(self.path)

    @cached_property
    def _config(self) -> Recipe:
        """A run has one before it has finished training."""
        return self._folder.read_config() if self._folder else self._stored.card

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
        """Its first scores, or None if it has not finished or is a model alone."""
        return self._folder.record() if self._folder else None

    @property
    def predictions(self) -> dict[str, str]:
        """Its reports for the test split, by id."""
        if self._folder is None:
            raise InputError(f"{self.path} is a model alone, and has no predictions")
        rows = read_reports(self._folder.predictions)
        return dict(zip(rows.ids or (), rows.texts, strict=True))

    @cached_property
    def model(self) -> Method:
        runtime = Runtime(machine.choose_device(self._device), progress=Progress())
        return self._stored.load(self._plug_in, runtime)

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
        samples = [Sample(Path(study[0]).name, "", study) for study in files]
        return self._predict(samples, indications, prior_reports)

    def _predict(
        self,
        studies: Sequence[Sample],
        indications: Sequence[str] | None,
        prior_reports: Sequence[str] | None,
        unfinished: Path | None = None,
    ) -> list[Prediction]:
        texts = zip(
            self._texts("indication", indications, [s.indication for s in studies]),
            self._texts(
                "prior", prior_reports, [s.attributes.get("prior_report", "") for s in studies]
            ),
            strict=True,
        )
        given = self._images([list(map(str, study.images)) for study in studies])
        if self.inputs != PIXELS:
            context = [
                Context(self._positions(study), indication, Prior(prior) if prior else None)
                for study, (indication, prior) in zip(studies, texts, strict=True)
            ]
            given = replace(given, context=context)
        predictions = predict(self.model, given, unfinished, [study.id for study in studies])
        if self._stored.card.trained_on.synthetic:
            _log.info("note: this model was trained on synthetic pictures")
        return predictions

    def _positions(self, study: Sample) -> tuple[str, ...]:
        if "originals" not in self.inputs:
            return ()
        return tuple(study.positions) or ("",) * len(study.images)

    def _texts(self, kind: str, given: Sequence[str] | None, listed: list[str]) -> Sequence[str]:
        """The caller's texts, or else those of the manifest."""
        if kind not in self.inputs:
            if given is not None:
                raise InputError(f"this model does not read a study's {kind}")
            return [""] * len(listed)
        if given is None:
            if not any(listed):
                _log.info(f"note: this model reads a study's {kind}, and none was given")
            return listed
        if isinstance(given, str) or len(given) != len(listed):
            raise InputError(f"give one {kind} for each of the {len(listed)} studies")
        return given

    def _images(self, files: list[list[str]]) -> Studies:
        views, every = self.views, [file for study in files for file in study]
        studies = without_pixels(len(files), views)
        if self.inputs & {"pixels", "originals"}:
            require_decoding(every, self._config.image_version)
        if "pixels" in self.inputs:
            if any(len(study) < views for study in files):
                _log.info(f"note: this model takes {views} views, so a study's images are repeated")
            read = partial(read_image, side=self._config.image_side)
            pixels = dict(zip(every, read_each(read, every, Runtime(), 0, len(every)), strict=True))
            table = [[pixels[own[view % len(own)]] for view in range(views)] for own in files]
            studies = in_memory(np.array(table))
        if "originals" in self.inputs:
            originals = [list(map(original_of_file, study)) for study in files]
            studies = replace(studies, original_views=originals)
        return studies


@dataclass(frozen=True)
class Generated:
    """What `generate` gives for one study."""

    id: str
    """The manifest's or DICOM's, or else the name of the study's folder or of its first image."""
    images: list[str]
    """The files that the model was given."""
    prediction: Prediction
    """As the model gave it, with any probabilities and evidence."""

    @property
    def report(self) -> str:
        """In ordinary sentences."""
        return restore_prose(self.prediction.report)

    @property
    def explanation(self) -> str:
        """What the report was built from, for a person to read."""
        return describe(self.prediction)

    def as_json(self, explain: bool = False) -> str:
        """One line with the id, images and report; with `explain`, all of the prediction."""
        shown = asdict(self.prediction) if explain else {}
        row = {"id": self.id, "images": self.images, **shown, "report": self.report}
        return json.dumps(row, default=float)


def generate_reports(
    run: Run,
    paths: Sequence[Path],
    group: Group,
    *,
    indications: Sequence[str] | None,
    prior_reports: Sequence[str] | None,
    out: Path | None,
    explain: bool,
    picture: Path | None,
) -> list[Generated]:
    """The work of `bench.generate`. Whatever can be refused is refused before the model is run."""
    if out and out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out must end in .csv or .jsonl, and {out.name} does not")
    if out and out.exists():
        raise InputError(f"{out} exists already; delete it, or choose another name")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    studies = find_studies(paths, group, run.views)
    if picture and (len(studies) > 1 or picture.suffix.lower() not in (".png", ".pdf")):
        raise InputError("--picture takes a .png or .pdf file, and draws one study")
    if long := [study.id for study in studies if len(study.images) > run.views]:
        _log.warning(
            f"this model takes {run.views} of a study's images, so {len(long):,} studies are read "
            f"from their first {run.views}: {first_few(long)}"
        )
    studies = [with_images(study, range(len(study.images))[: run.views]) for study in studies]
    card = run._stored.card
    unfinished = out and out.with_name(f"{out.name}.unfinished-{card.experiment}-seed{card.seed}")
    predictions = run._predict(studies, indications, prior_reports, unfinished)
    reports = [
        Generated(study.id, list(map(str, study.images)), prediction)
        for study, prediction in zip(studies, predictions, strict=True)
    ]
    if out and out.suffix.lower() == ".csv":
        rows = [(each.id, ";".join(each.images), each.report) for each in reports]
        write_text(out, spreadsheet([("id", "images", "report"), *rows]))
    elif out:
        write_text(out, "".join(f"{each.as_json(explain)}\n" for each in reports))
    if unfinished and unfinished.exists():
        shutil.rmtree(unfinished)
    if picture:
        draw_graph(predictions[0], picture)
    return reports
