"""What the model is asked about a study."""

import re
from pathlib import Path

from methods.interface import Context
from methods.models.vlm.config import VLMConfig
from metrics.base.errors import InputError
from metrics.base.files import MAX_CHARACTERS, read_text

_LABELS = {"indication": "Indication", "prior": "Previous report"}
_SLOT = re.compile(r"\{(indication|prior)\}")


def template(config: VLMConfig) -> str:
    """The prompt, with a slot for each text that the model is given."""
    text = read_text(Path(config.prompt_file)) if config.prompt_file else config.prompt
    text = "\n".join(text.strip().splitlines())
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the prompt is over the {MAX_CHARACTERS:,} character limit")
    if config.prompt_file and not text:
        raise InputError(f"the prompt file {config.prompt_file} is empty")
    slots, lines = _SLOT.findall(text), []
    for name, label in _LABELS.items():
        if name in slots and not getattr(config, name):
            raise InputError(f"the prompt has {{{name}}}, which needs --set {name}=true")
        if name not in slots and getattr(config, name):
            lines.append(f"{label}: {{{name}}}")
    return "\n".join([*lines, text])


def fill(prompt: str, context: Context) -> str:
    texts = {"indication": context.indication, "prior": context.prior and context.prior.report}
    return _SLOT.sub(lambda slot: " ".join((texts[slot[1]] or "None.").split()), prompt)
