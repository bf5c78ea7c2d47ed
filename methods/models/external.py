"""A user's program, run under ReXrank's inference protocol: one JSON file in, and one out."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from methods.interface import Context, Method, Original, Prediction, Studies, Task
from methods.models.prompting import as_prediction, asked_inputs
from methods.vision.frontal import symmetry, view_kind
from metrics.base.commands import command_digest, run_command, split_command
from metrics.base.errors import InputError, first_few
from metrics.base.files import read_json
from metrics.base.settings import Config, setting, split_list
from metrics.base.storage import convert, digest, write_json
from metrics.readers.markup import have_headers

ANSWER = "model_prediction"
"""The key of a report."""
_SYMMETRY_SIDE = 64
_START_SECONDS, _SECONDS_PER_STUDY = 1800, 60  # a download, then a 7B model writing its reports


@dataclass(frozen=True)
class ExternalConfig(Config):
    command: str = setting(
        "", "the program, to which ReXrank's three options are added", private=True
    )
    pretrained_on: str = setting("", "datasets that the model has seen, with commas", trains=False)
    indication: bool = setting(False, "give the program the study's indication")
    prior: bool = setting(False, "give the program the patient's previous study and its report")
    chunk: int = setting(100, "studies for each start of the program", 1, incidental=True)
    timeout: float = setting(
        0.0, "seconds for a chunk; 0 allows 30 minutes and 60 s a study", 0, incidental=True
    )

    def arguments(self) -> list[str]:
        if not self.command:
            raise InputError("external needs a program, as in --set command='python inference.py'")
        return split_command(self.command, "external")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        """An edited script is another run."""
        return super().identity(training_only) | {"command": command_digest(self.arguments())}


@dataclass(frozen=True)
class _Stored:
    program: str
    """The digest of the command and its files."""
    keep_headers: bool
    """Whether the dataset's reports have "Findings:" and the like, so that the program's may."""


class External(Method[ExternalConfig]):
    Config = ExternalConfig
    version = 2

    stored: _Stored

    @classmethod
    def inputs_for(cls, config: ExternalConfig) -> frozenset[str]:
        return asked_inputs(indication=config.indication, prior=config.prior)

    @classmethod
    def trains(cls, config: ExternalConfig) -> bool:
        return False

    @classmethod
    def reads_labels(cls, config: ExternalConfig, training_only: bool = False) -> bool:
        return False

    def studies_per_call(self) -> int:
        return self.config.chunk

    def check(self) -> None:
        program = self.config.arguments()[0]
        if shutil.which(program) is None:
            raise InputError(f"external's program {program!r} was not found")

    def train(self, task: Task) -> None:
        program = command_digest(self.config.arguments())
        self.stored = _Stored(program, have_headers(task.raw_reports))

    def generate(self, studies: Studies) -> list[Prediction]:
        folder = Path(tempfile.mkdtemp(prefix="bench-external-"))
        try:
            answers = self._answers(studies, folder)
        except InputError as error:
            raise InputError(f"{error} (its input and log are in {folder})") from error
        except BaseException:
            shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)
        return [as_prediction(text, self.stored.keep_headers) for text in answers]

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", asdict(self.stored))

    def load(self, folder: Path) -> None:
        file = folder / "model.json"
        self.stored = convert(read_json(file), _Stored, f"{file} is damaged")
        self.check()
        # Its reports would otherwise be scored under the name of the run's program.
        if command_digest(self.config.arguments()) != self.stored.program:
            raise InputError(f"this command or its files are not those that {folder} was made with")

    def describe(self) -> dict[str, Any]:
        words = self.config.arguments()
        scripts = [word for word in words if re.fullmatch(r"[^=]*\.(py|sh)", word)]
        name = Path((scripts or words)[0]).name
        return {"pretrained_on": split_list(self.config.pretrained_on), "row_name": name}

    def _answers(self, studies: Studies, folder: Path) -> list[str]:
        source, target, images = folder / "input.json", folder / "output.json", folder / "images"
        ids = write_input(studies, source, images)
        command = [
            *self.config.arguments(),
            *("--input_json_file", str(source)),
            *("--save_json_file", str(target)),
            *("--img_root_dir", f"{images}{os.sep}"),  # some programs join it to a name with +
        ]
        limit = self.config.timeout or _START_SECONDS + _SECONDS_PER_STUDY * len(ids)
        run_command(command, limit, "the program", folder / "log.txt")
        return read_answers(target, ids)


def write_input(studies: Studies, file: Path, image_folder: Path) -> list[str]:
    """Write the studies and copies of their images, and return the id that each was given.

    Neither an id nor a file's name is the dataset's, so a program cannot look a report up by them.
    """
    if studies.original_views is None or studies.context is None:
        raise InputError("external needs each study's original images")
    image_folder.mkdir()
    entries = [
        _entry(views, context, image_folder)
        for views, context in zip(studies.original_views, studies.context, strict=True)
    ]
    ids = [digest(entry)[:16] for entry in entries]
    write_json(file, dict(zip(ids, entries, strict=True)))
    return ids


def read_answers(file: Path, ids: Sequence[str]) -> list[str]:
    if not file.is_file():
        raise InputError("the program wrote nothing to --save_json_file")
    content = read_json(file)
    if not isinstance(content, dict):
        raise InputError("the program must write one JSON object, with each study under its id")
    answers = {name: each.get(ANSWER) for name, each in content.items() if isinstance(each, dict)}
    if missing := [name for name in ids if not isinstance(answers.get(name), str)]:
        raise InputError(
            f"the program gave no text under {ANSWER} for {len(missing):,} of {len(ids):,} "
            f"studies: {first_few(missing)}"
        )
    return [str(answers[name]) for name in ids]


def _entry(views: Sequence[Original], context: Context, folder: Path) -> dict[str, Any]:
    reason = context.indication
    entry = _images(views, context.positions, folder) | {
        "context": f"Indication: {reason}" if reason else "",
        # Programs that were written for ReXrank read these, if only to copy them.
        "section_findings": "",
        "section_impression": "",
        "report": "",
    }
    if prior := context.prior:
        earlier = _images(prior.original_views, prior.positions, folder)
        return entry | {"prior": earlier | {"report": prior.report}}
    return entry


def _images(views: Sequence[Original], positions: Sequence[str], folder: Path) -> dict[str, Any]:
    names, likeness = [f"{view.checksum:016x}.png" for view in views], []
    for view, name in zip(views, names, strict=True):
        image = view.open()
        image.save(folder / name, compress_level=1)
        likeness.append(symmetry(np.asarray(image.resize((_SYMMETRY_SIDE, _SYMMETRY_SIDE)))))
    kinds = [view_kind(position) for position in positions] or ["Unknown"] * len(names)
    if "Frontal" in kinds:
        key = names[kinds.index("Frontal")]
    else:
        ranks = [(kind != "Lateral", score) for kind, score in zip(kinds, likeness, strict=True)]
        key = names[ranks.index(max(ranks))] if names else ""
    return {"image_path": names, "frontal_lateral": kinds, "key_image_path": key}
