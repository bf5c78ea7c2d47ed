"""A trained model: the folder `model` of a run, which may also be copied and used alone."""

import logging
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import migrate
from bench.datasets.inputs import image_checksums
from bench.runs.folder import CARD, Card, RunFolder, shareable
from methods.interface import Method, Runtime, Studies, Task
from methods.registry import available, find, split_private
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.base.settings import Config, split_argument
from metrics.base.storage import (
    convert,
    file_digest,
    load_arrays,
    save_arrays,
    write_json,
    write_text,
)

_log = logging.getLogger(__name__)

_TRAINING_IMAGES = "training-images.safetensors"
_MARK = "HOLDS_TRAINING_REPORTS.txt"
_WARNING = (
    "The saved model in this folder holds training reports, or text taken from them.\n"
    "Share it only where that dataset's licence allows; MIMIC-CXR's does not.\n"
)


@dataclass(frozen=True)
class Model:
    path: Path
    """The folder of the method's files."""
    card: Card
    run: RunFolder | None
    """None for a model that was copied out of its run."""

    def load(self, plug_in: str | type[Method] | None, runtime: Runtime) -> Method:
        """The trained method. Only the user can name a file of code, a command to run or an
        address to send to: a stored folder never can."""
        name, given = self.card.method, ""
        if parts := split_private(plug_in):
            plug_in, given = parts
        if plug_in is None and name not in available():
            raise InputError(f"{name} is a plug-in; name its code with --method FILE.py:{name}")
        entry = find(plug_in or name)
        if parts and entry.name != name:
            raise InputError(f"{self.path} is a model of {name}, not of {entry.name}")
        if self.card.code not in (None, entry.code):
            _log.warning(f"the code of {entry.name} is not what {self.path} was trained with")
        # The run knows where a setting's file lies, and the card only what it is called.
        stored = (self.run.read_config() if self.run else self.card).config
        entry = entry.given(stored)
        kind = entry.cls.Config
        again = _given_again(kind, entry.spec or name, given)
        settings = kind.parse(kind.without("private", stored) | again)
        return self.load_into(entry.cls(settings, runtime))

    def load_into(self, method: Method) -> Method:
        self.check()
        try:
            method.load(self.path)
        except FileNotFoundError as error:
            raise InputError(f"the model in {self.path} lacks a file: {one_line(error)}") from error
        except (KeyError, TypeError) as error:
            raise InputError(f"the model in {self.path} is damaged: {one_line(error)}") from error
        if self.run and self.run.quotes.is_file():
            method.quotes = read_json(self.run.quotes)
        return method

    def check(self) -> None:
        """Raise unless the files are as training left them."""
        for name, expected in self.card.files.items():
            if not (file := self.path / name).is_file():
                raise InputError(f"{file} is missing")
            if file_digest(file) != expected:
                raise InputError(f"{file} is damaged: it is not what training saved")

    def seen_in_training(self, studies: Studies) -> int:
        """How many of the studies have an image that the model was trained on."""
        return int(np.isin(image_checksums(studies), self.training_images()).any(1).sum())

    def training_images(self) -> NDArray[np.uint64]:
        """Their checksums."""
        file = self.path / _TRAINING_IMAGES
        return load_arrays(file)["checksums"] if file.exists() else np.empty(0, np.uint64)

    @property
    def holds_reports(self) -> bool:
        return (self.path / _MARK).exists()

    def copy_files(self, target: Path) -> None:
        for name in self.card.files:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path / name, target / name)

    def facts(self) -> dict[str, Any]:
        """The fields of a record that training decides."""
        card = self.card
        same = ("method", "method_version", "seed", "experiment", "preset", "overrides", "config")
        facts = {name: getattr(card, name) for name in (*same, "details", "hardware")}
        return facts | {"inputs": list(card.inputs), "versions": card.weights}


def _given_again(kind: type[Config], method: str, text: str) -> dict[str, str]:
    """The settings in `VALUE,KEY=VALUE,…`, which starts with the first private one."""
    if not (private := kind.marked("private")):
        if text:
            raise InputError(f"{method} takes nothing after its name in --method")
        return {}
    if not text.strip():
        raise InputError(
            "a run folder never starts a program or chooses where data goes; "
            f"name it with --method '{method}:{private[0].upper()}'"
        )
    first, options = split_argument(text, [*private, *kind.marked("incidental")])
    return {private[0]: first} | options


def trained_model(run: RunFolder) -> Model | None:
    """The run's model, or None if it has not finished training."""
    if earlier := migrate.model(run.path):
        return Model(earlier[0], convert(earlier[1], Card, f"{run.path} is damaged"), run)
    if not (run.model / CARD).is_file():
        return None
    return Model(run.model, migrate.read(run.model / CARD, Card), run)


def open_model(path: Path) -> Model:
    """From a run folder, or from a model's folder, in its run or copied out of it."""
    if (path / CARD).is_file():
        run = RunFolder(path.resolve().parent)
        is_in_run = (
            run.config.is_file() and run.state_file.is_file() and run.model == path.resolve()
        )
        return Model(path, migrate.read(path / CARD, Card), run if is_in_run else None)
    run = RunFolder(path)
    run.read_config()  # which says what else the folder is
    if model := trained_model(run):
        return model
    raise InputError(f"{path} has not finished training; repeat its command to resume")


def finish_model(
    run: RunFolder, method: Method, task: Task, card: Card, start: Model | None = None
) -> None:
    """Add to what the method has saved. The card comes last, and lists the files.

    start: the model that training started from, whose training images this one has seen too.
    """
    folder = run.model
    if quoted := set(method.quoted_ids()):  # only to explain a report, so not part of the model
        reports = zip(task.ids, task.reports, strict=True)
        write_json(run.quotes, {name: text for name, text in reports if name in quoted})
    if method.holds_reports:
        write_text(folder / _MARK, _WARNING)
    earlier = start.training_images() if start else np.empty(0, np.uint64)
    seen = np.union1d(image_checksums(task.studies), earlier)
    save_arrays(folder / _TRAINING_IMAGES, {"checksums": seen})
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.name != _MARK]
    for file in files:  # safetensors, which a plug-in may call, ignores the umask
        shutil.copymode(folder / _TRAINING_IMAGES, file)
    digests = {file.relative_to(folder).as_posix(): file_digest(file) for file in files}
    config, overrides = (method.Config.without("private", v) for v in (card.config, card.overrides))
    card = replace(card, files=digests, config=config, overrides=overrides)
    write_json(folder / CARD, shareable(asdict(card)))
