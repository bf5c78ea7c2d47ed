"""The settings of `external`."""

from dataclasses import dataclass
from typing import Any

from metrics.base.commands import command_digest, split_command
from metrics.base.errors import InputError
from metrics.base.settings import Config, setting


@dataclass(frozen=True)
class ExternalConfig(Config):
    command: str = setting("", "the program, to which ReXrank's three options are added")
    pretrained_on: str = setting("", "datasets that the model has seen, with commas", trains=False)
    indication: bool = setting(False, "give the program the study's indication")
    prior: bool = setting(False, "give the program the patient's previous study and its report")
    chunk: int = setting(100, "studies for each start of the program", 1)
    timeout: float = setting(0.0, "seconds for a chunk; 0 allows 30 minutes and 60 s a study", 0)

    def arguments(self) -> list[str]:
        if not self.command:
            raise InputError("external needs a program, as in --set command='python inference.py'")
        return split_command(self.command, "external")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        """An edited script is another run. One that is given more time, or smaller chunks, is the
        same run."""
        values = super().identity(training_only)
        del values["chunk"], values["timeout"]
        return values | {"command": command_digest(self.arguments())}


def named_command(method: object) -> str | None:
    """The command in `external:COMMAND`, or None for any other way of naming a method."""
    if isinstance(method, str) and method.startswith("external:"):
        return method.removeprefix("external:")
    return None
