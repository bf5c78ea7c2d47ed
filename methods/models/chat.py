"""A model behind an OpenAI-compatible server, which gets one request for each study."""

import base64
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from methods.interface import Context, FixedMethod, Original, Prediction, Studies, Task
from methods.models.prompting import PROMPT, as_prediction, asked_inputs, fill, shrunk, template
from metrics.base.errors import InputError
from metrics.base.files import MAX_CHARACTERS, read_json
from metrics.base.served import CUT_OFF, Answer, Question, ServedConfig, Server
from metrics.base.settings import setting, split_list
from metrics.base.storage import convert, write_json
from metrics.base.store import Store
from metrics.readers.markup import have_headers
from metrics.readers.missing import why_missing

KEY_VARIABLE = "BENCH_CHAT_KEY"


@dataclass(frozen=True)
class ChatConfig(ServedConfig):
    pretrained_on: str = setting("", "datasets that the model has seen, with commas", trains=False)
    prompt: str = setting(PROMPT, "what the model is asked")
    prompt_file: str = setting("", "a text file to use in place of prompt", file=True)
    indication: bool = setting(False, "give the model the study's indication")
    prior: bool = setting(False, "give the model the report of the patient's previous study")
    views: int = setting(2, "the most images of a study to send; 0 for a text model", 0)
    image_size: int = setting(1024, "the longest side of an image; 0 for its own size", 0)


@dataclass(frozen=True)
class _Stored:
    prompt: str
    """Kept here, so that a loaded model never reads and sends the file that its settings name."""
    keep_headers: bool
    """Whether the dataset's reports have "Findings:" and the like, so that the model's may."""
    seed: int


class Chat(FixedMethod[ChatConfig]):
    Config = ChatConfig

    stored: _Stored

    @classmethod
    def inputs_for(cls, config: ChatConfig) -> frozenset[str]:
        return asked_inputs(indication=config.indication, prior=config.prior)

    def check(self) -> None:
        template(self.config)
        Server(self.config, KEY_VARIABLE)

    def train(self, task: Task) -> None:
        self.stored = _Stored(template(self.config), have_headers(task.raw_reports), task.seed)

    def generate(self, studies: Studies) -> list[Prediction]:
        if studies.original_views is None:
            raise InputError("chat needs each study's original images")
        config, questions = self.config, []
        contexts = studies.context or [Context()] * len(studies)
        for own, context in zip(studies.original_views, contexts, strict=True):
            text, views = fill(self.stored.prompt, context), own[: config.views]
            key = (text, [f"{view.checksum:x}" for view in views], config.image_size)
            questions.append(Question(key, partial(_message, text, views, config.image_size)))
        store = Store((self.unfinished or Path()) / "answers.sqlite", bool(self.unfinished))
        progress = partial(self.runtime.progress, "generating")
        answers = Server(config, KEY_VARIABLE).ask(questions, store, progress, self.stored.seed)
        return [self._prediction(answer) for answer in answers]

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", asdict(self.stored))

    def load(self, folder: Path) -> None:
        file = folder / "model.json"
        self.stored = convert(read_json(file), _Stored, f"{file} is damaged")

    def describe(self) -> dict[str, Any]:
        return {
            "pretrained_on": split_list(self.config.pretrained_on),
            "row_name": self.config.model.rstrip("/").rpartition("/")[2],
            "samples": self.config.temperature > 0,
        }

    def _prediction(self, answer: Answer) -> Prediction:
        report = as_prediction(answer.text, self.stored.keep_headers).report
        fault = answer.fault or (CUT_OFF if len(report) > MAX_CHARACTERS else why_missing(report))
        request = {
            "missing": fault,
            "model": answer.model,
            "input_tokens": answer.input_tokens,
            "output_tokens": answer.output_tokens,
        }
        evidence = {"raw_answer": answer.text, "request": request}
        return Prediction("" if fault else report, evidence=evidence)


def _message(text: str, views: Sequence[Original], side: int) -> list[dict[str, Any]]:
    """The images are encoded anew, so that nothing of a file's name or metadata is sent."""
    parts: list[dict[str, Any]] = []
    for view in views:
        image, png = shrunk(view, side), io.BytesIO()
        image.info.clear()
        image.save(png, "PNG")
        url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return [*parts, {"type": "text", "text": text}]
