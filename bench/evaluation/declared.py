"""What a user says of the model behind outside predictions."""

from dataclasses import dataclass

from bench.progress import say
from leaderboards import pretraining
from leaderboards.record import Record
from methods.interface import INPUTS
from metrics.base.errors import first_few, unknown
from metrics.base.settings import split_list


@dataclass(frozen=True)
class Declared:
    """None where nothing was said."""

    inputs: list[str] | None = None
    pretrained_on: list[str] | None = None

    def settled(
        self, earlier: Record | None, run: Record | None
    ) -> tuple[list[str] | None, list[str]]:
        """A row's inputs and pretraining. What is said now replaces what the row had `earlier`,
        and never takes anything from the record of the `run` that made the predictions."""
        inputs, names = self.inputs, self.pretrained_on
        if earlier:
            inputs = earlier.inputs if inputs is None else inputs
            names = earlier.pretrained_on if names is None else names
        if run and run.inputs is not None:
            inputs = sorted({*run.inputs, *(inputs or ())})
        return inputs, list(dict.fromkeys([*(run.pretrained_on if run else ()), *(names or ())]))


def parse_declared(inputs: str | None, pretrained_on: str | None) -> Declared:
    """From `--inputs` and `--pretrained-on`."""
    given = None if inputs is None else sorted(set(split_list(inputs.lower())))
    if odd := [name for name in given or () if name not in INPUTS]:
        raise unknown("input", odd[0], INPUTS)
    names = None if pretrained_on is None else pretraining.declared(pretrained_on)
    if others := [name for name in names or () if not pretraining.corpora(name)]:
        say(f"note: no other name is known for {first_few(others)}; only that very name is flagged")
    return Declared(given, names)
