"""What the model is asked about a study, and the tensors that it takes."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from methods.interface import Context, Studies
from methods.models.prompting import fill, shrunk
from methods.models.vlm.config import VLMConfig
from metrics.base.errors import InputError, one_line

IGNORED = -100


class Chat:
    """One turn: a study's images and the prompt, which the report answers.

    `stops` are the tokens at which the model stops generating, if it names any.
    """

    def __init__(
        self, processor: Any, prompt: str, config: VLMConfig, stops: int | list[int] | None
    ) -> None:
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.prompt, self.config = prompt, config
        stops = self.tokenizer.eos_token_id if stops is None else stops
        self.stops = [stops] if isinstance(stops, int) else list(stops or ())
        self.tokenizer.padding_side = "left"
        added = self.tokenizer.added_tokens_decoder.values()
        marks = {token.content for token in added if token.special}
        self._marks = re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True))))

    def questions(self, studies: Studies) -> dict[str, Any]:
        """The model's inputs. They are padded on the left, so that all answers start together."""
        images = [self._images(studies, row) for row in range(len(studies))]
        contexts = studies.context or [Context()] * len(studies)
        try:
            texts = [
                self._question(fill(self.prompt, context), len(own))
                for context, own in zip(contexts, images, strict=True)
            ]
            start = self.tokenizer.bos_token
            encoded = self.processor(
                text=texts,
                images=images,
                padding=True,
                add_special_tokens=not (start and texts[0].startswith(start)),
                return_tensors="pt",
            )
        except Exception as error:  # each processor and template raises its own kinds
            raise InputError(
                f"{self.config.model} cannot take this prompt with up to {max(map(len, images))} "
                f"images of a study: {one_line(error, 200)}"
            ) from error
        return dict(encoded)

    def answered(self, studies: Studies, reports: Sequence[str]) -> tuple[dict[str, Any], Tensor]:
        """The questions with the reports after them, and the (studies, length) tokens of those
        reports alone, padded with `IGNORED`."""
        inputs = self.questions(studies)
        answers = [torch.tensor(self._answer(report)) for report in reports]
        targets = pad_sequence(answers, batch_first=True, padding_value=IGNORED)
        shape, is_token = inputs["input_ids"].shape, targets != IGNORED
        for name, value in inputs.items():
            if name == "input_ids":
                tail = targets.where(is_token, self.tokenizer.pad_token_id)
            elif name == "attention_mask":
                tail = is_token
            elif name == "cross_attention_mask":  # an answer sees the images that its question saw
                tail = value[:, -1:].repeat_interleave(targets.shape[1], 1)
            elif name.endswith("type_ids") and value.shape == shape:  # 0 is text
                tail = torch.zeros_like(targets)
            else:
                continue
            inputs[name] = torch.cat([value, tail.to(value.dtype)], 1)
        return inputs, targets

    def _images(self, studies: Studies, row: int) -> list[Image.Image]:
        assert studies.original_views is not None
        views = studies.original_views[row][: self.config.views]
        return [shrunk(view, self.config.image_size).convert("RGB") for view in views]

    def _question(self, text: str, images: int) -> str:
        if not self.processor.chat_template:
            return str(getattr(self.processor, "image_token", "")) * images + self._as_text(text)
        turn = self._user(self._as_text(text), images)
        return self.processor.apply_chat_template([turn], add_generation_prompt=True)

    def _answer(self, report: str) -> list[int]:
        """The report as the chat template writes a reply, with a token that stops generation."""
        text = " ".join(self._as_text(report).split())
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        if len(tokens) > self.config.max_length:
            text = self.tokenizer.decode(tokens[: self.config.max_length])
        reply = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        question = self._question("?", 1)
        whole = self.processor.apply_chat_template([self._user("?", 1), reply])
        if whole.startswith(question):  # some open a reasoning block only when asking for an answer
            text = whole.removeprefix(question).rstrip()
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        if not set(tokens).intersection(self.stops):  # LLaVA's template ends a reply with a space
            end = self.tokenizer.eos_token_id
            tokens += [end] if end in self.stops else self.stops[:1]
        return tokens

    def _user(self, text: str, images: int) -> dict[str, Any]:
        content = [*({"type": "image"} for _ in range(images)), {"type": "text", "text": text}]
        return {"role": "user", "content": content}

    def _as_text(self, text: str) -> str:
        """A dataset's text must not end the turn, or stand for an image."""
        return self._marks.sub(" ", text) if self._marks.pattern else text


def on_device(inputs: dict[str, Any], device: str, dtype: torch.dtype) -> dict[str, Any]:
    """`dtype` is the model's, which its pixels must have."""
    return {
        name: value.to(device, dtype if value.is_floating_point() else None)
        if isinstance(value, Tensor)
        else value
        for name, value in inputs.items()
    }
