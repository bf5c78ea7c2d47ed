"""What is common to pretrained models that are asked about a study and answer in prose."""

import re
from pathlib import Path
from typing import Any

from PIL import Image

from methods.interface import Context, Original, Prediction
from metrics.base.errors import InputError
from metrics.base.files import MAX_CHARACTERS, read_text
from metrics.readers.markup import strip_markup

PROMPT = "Write the findings of a radiology report for this chest X-ray."
_LABELS = {"indication": "Indication", "prior": "Previous report"}
_SLOT = re.compile(r"\{(indication|prior)\}")


def asked_inputs(*, indication: bool, prior: bool) -> frozenset[str]:
    texts = {"indication": indication, "prior": prior}
    return frozenset({"originals", *(name for name, asked in texts.items() if asked)})


def template(config: Any) -> str:
    """The prompt, with a slot for each text that the model is given. `config` has the
    settings `prompt`, `prompt_file`, `indication` and `prior`."""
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


def shrunk(view: Original, side: int) -> Image.Image:
    """The image with no side longer than `side`, unless that is 0."""
    image = view.open()
    if side:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return image


def as_prediction(answer: str, keep_headers: bool) -> Prediction:
    report = strip_markup(answer, keep_headers=keep_headers)
    return Prediction(" ".join(report.split()), evidence={"raw_answer": answer})
