"""Any model that transformers' `AutoModelForImageTextToText` loads, as a method."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from methods.device import has_bf16, precision
from methods.interface import Method, Prediction, Studies, Task
from methods.models.prompting import as_prediction, asked_inputs, template
from methods.models.vlm import base, tuning
from methods.models.vlm.chat import Chat, on_device
from methods.models.vlm.config import BUILT_IN, VLMConfig, vlm_preset
from methods.training import distributed
from methods.training.loop import Trainer, score_reports
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.hub import quiet_transformers
from metrics.base.settings import split_list
from metrics.base.storage import convert, write_json
from metrics.readers.markup import have_headers

_KNOWN_PRETRAINING = {"medgemma": "mimic_cxr"}


@dataclass
class _Stored:
    """What a run folder holds beside the adapter."""

    prompt: str
    keep_headers: bool
    """Whether the dataset's reports have "Findings:" and the like, so that ours may too."""
    words: list[str] = field(default_factory=list)
    """The built-in model's vocabulary."""
    base_weights: str | None = None
    """A digest of the pretrained weights, which the run folder does not hold."""
    best_epoch: int | None = None


class VLM(Method[VLMConfig]):
    Config = VLMConfig
    distributed = True

    stored: _Stored
    model: Any
    chat: Chat
    adapted: Any = None
    """peft's wrapper of `model`, unless the run is zero-shot."""

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        return vlm_preset(preset)

    @classmethod
    def version_for(cls, config: VLMConfig) -> int:
        # Version 2 tunes every projector and teaches every model to stop, as 1 did for SmolVLM.
        is_smolvlm = config.model == BUILT_IN or config.model.startswith("HuggingFaceTB/SmolVLM")
        return 2 if config.epochs and not is_smolvlm else 1

    @classmethod
    def inputs_for(cls, config: VLMConfig) -> frozenset[str]:
        return asked_inputs(indication=config.indication, prior=config.prior)

    @classmethod
    def trains(cls, config: VLMConfig) -> bool:
        return config.epochs > 0 or config.model == BUILT_IN  # whose words are the training split's

    @classmethod
    def reads_labels(cls, config: VLMConfig, training_only: bool = False) -> bool:
        return config.epochs > 1 and config.selects_by_labels

    @classmethod
    def precision(cls, config: VLMConfig, device: str) -> str:
        return "bf16" if has_bf16(device) else "fp32"

    def studies_per_call(self) -> int:
        return self.config.generation_batch * distributed.count()

    def check(self) -> None:
        template(self.config)
        if self.config.epochs:
            tuning.require_peft()
        if self.config.model != BUILT_IN:
            base.load_processor(base.find(self.config), self.config)

    def train(self, task: Task) -> None:
        config = self.config
        self.stored = _Stored(template(config), have_headers(task.raw_reports))
        if config.model == BUILT_IN:
            self.stored.words = base.frequent_words(task.raw_reports)
        self._build()
        if config.epochs:
            torch.manual_seed(task.seed)
            self.adapted = tuning.attach(self.model, config)
        self.model.to(self.runtime.device)
        if config.epochs:
            self._tune(task)

    def generate(self, studies: Studies) -> list[Prediction]:
        size = self.config.generation_batch

        def answers(rows: NDArray[np.int64]) -> list[str]:
            found: list[str] = []
            for start in range(0, len(rows), size):
                if len(rows) > size:
                    self.runtime.progress("validating", start, len(rows))
                found += self._answers(studies.take(rows[start : start + size]))
            return found

        self.model.eval()
        written = distributed.divided(len(studies), answers)
        return [as_prediction(text, self.stored.keep_headers) for text in written]

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", asdict(self.stored))
        if self.adapted is not None:
            tuning.save(self.adapted, folder)

    def load(self, folder: Path) -> None:
        file = folder / "model.json"
        self.stored = convert(read_json(file), _Stored, f"{file} is damaged")
        self._build()
        if self.config.epochs:
            self.adapted = tuning.load(self.model, self.config, folder)
        self.model.to(self.runtime.device)

    def describe(self) -> dict[str, Any]:
        config, weights = self.config, list(self.model.parameters())
        known = [data for name, data in _KNOWN_PRETRAINING.items() if name in config.model.lower()]
        details = {
            "parameters": sum(each.numel() for each in weights),
            "trained_parameters": sum(each.numel() for each in weights if each.requires_grad),
            "pretrained_on": split_list(config.pretrained_on) or known,
        }
        if config.epochs > 1:
            details |= {"best_epoch": self.stored.best_epoch, "selected_by": config.select}
        return details

    def _build(self) -> None:
        config, stored = self.config, self.stored
        if config.model == BUILT_IN:
            self.model, processor = base.build(stored.words, config.image_size)
        else:
            folder = base.find(config)
            found = base.weights_digest(folder)
            if stored.base_weights not in (None, found):
                raise InputError(
                    f"the weights of {config.model} are not those that this run was made with"
                )
            stored.base_weights = found
            processor = base.load_processor(folder, config)
            self.model = base.load_model(folder, config, self.runtime.device)
        self.chat = Chat(
            processor, stored.prompt, config, self.model.generation_config.eos_token_id
        )

    def _tune(self, task: Task) -> None:
        config = replace(self.config, select="last") if self.config.epochs == 1 else self.config
        if config.checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})
            self.model.disable_input_require_grads()  # or gradients would cross the frozen encoder

        def validate() -> dict[str, float]:
            if config.select == "last":  # nothing to choose; the run scores validation afterwards
                return {}
            return score_reports(task, [each.report for each in self.generate(task.validation)])

        trainer = Trainer(
            tuning.ReportLoss(self.model, config.label_smoothing),
            config,
            tuning.Conversations(task, self.chat, self.model),
            validate,
            task,
            self.runtime,
            pretrained=[
                p
                for each in tuning.image_encoder(self.model)
                for p in each.parameters(recurse=False)
            ],
        )
        self.stored.best_epoch = trainer.run().best_epoch

    def _answers(self, studies: Studies) -> list[str]:
        device, tokenizer = self.runtime.device, self.chat.tokenizer
        inputs = on_device(self.chat.questions(studies), device, self.model.dtype)
        with torch.no_grad(), precision(device), quiet_transformers():
            tokens = self.model.generate(
                **inputs,
                max_new_tokens=self.config.max_length,
                num_beams=self.config.beam_size,
                do_sample=False,
                repetition_penalty=1.0,  # it would count the padding, and so depend on the batch
                eos_token_id=self.chat.stops or None,
                pad_token_id=tokenizer.pad_token_id,
                use_cache=True,
            )
        if not self.model.config.is_encoder_decoder:
            tokens = tokens[:, inputs["input_ids"].shape[1] :]
        return tokenizer.batch_decode(tokens.tolist(), skip_special_tokens=True)
