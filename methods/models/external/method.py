"""A user's program, run under ReXrank's inference protocol."""

import os
import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from methods.interface import Method, Prediction, Studies, Task
from methods.models.answers import as_prediction, asked_inputs
from methods.models.external.config import ExternalConfig
from methods.models.external.protocol import read_answers, write_input
from metrics.base.commands import command_digest, run_command
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.settings import split_list
from metrics.base.storage import write_json
from metrics.base.typed import convert
from metrics.readers.markup import have_headers

_START_SECONDS, _SECONDS_PER_STUDY = 1800, 60  # a download, then a 7B model writing its reports


@dataclass(frozen=True)
class _Stored:
    program: str
    """The digest of the command and its files."""
    keep_headers: bool
    """Whether the dataset's reports have "Findings:" and the like, so that the program's may."""


class External(Method[ExternalConfig]):
    Config = ExternalConfig

    stored: _Stored

    @classmethod
    def inputs_for(cls, config: ExternalConfig) -> frozenset[str]:
        return asked_inputs(indication=config.indication, prior=config.prior)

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
        return {"pretrained_on": split_list(self.config.pretrained_on)}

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
