"""Tuning a LoRA adapter (Hu et al., 2022): its layers, its files, its batches and its loss."""

import inspect
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.interface import Task
from methods.models.vlm.chat import IGNORED, Chat, on_device
from methods.models.vlm.config import BUILT_IN, VLMConfig
from methods.training.checkpoint import save_tensors
from methods.training.loop import Rows, shuffled_steps
from metrics.base.errors import InputError, one_line
from metrics.base.storage import write_json

Batch = tuple[dict[str, Any], Tensor]
_WEIGHTS, _SETTINGS = "adapter_model.safetensors", "adapter_config.json"


def require_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        raise InputError(
            "tuning a vlm needs peft: pip install 'cxr-report-bench[vlm]', or --set epochs=0"
        ) from error
    return peft


def image_encoder(model: Any) -> nn.Module:
    """Empty where transformers does not know which part of the model that is."""
    found = model.get_encoder(modality="image")
    return nn.Module() if found is model or found is model.base_model else found


def attach(model: Any, config: VLMConfig) -> Any:
    """Adapt the linear layers of the language model and the projector, in place. The result wraps
    `model`, and is what `save` and `load` take."""
    peft = require_peft()
    frozen = set() if config.tune_vision else set(image_encoder(model).modules())
    if config.model != BUILT_IN:  # whose random output layer could say nothing
        frozen.add(model.get_output_embeddings())
    layers = [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and layer not in frozen
    ]
    settings = peft.LoraConfig(
        r=config.rank, lora_alpha=config.alpha, lora_dropout=config.dropout, target_modules=layers
    )
    adapted = peft.get_peft_model(model, settings)
    settings.base_model_name_or_path = config.model  # and not the cache's folder
    return adapted


def save(adapted: Any, folder: Path) -> None:
    save_tensors(folder / _WEIGHTS, _weights(adapted))
    settings = asdict(adapted.active_peft_config)
    settings.pop("runtime_config", None)
    write_json(
        folder / _SETTINGS, settings | {"target_modules": sorted(settings["target_modules"])}
    )


def load(adapted: Any, folder: Path) -> None:
    try:
        stored = load_file(folder / _WEIGHTS)
        if stored.keys() != _weights(adapted).keys():
            raise RuntimeError("it adapts other layers")
        require_peft().set_peft_model_state_dict(adapted, stored)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{folder / _WEIGHTS} is damaged or is another model's: {one_line(error)}"
        ) from error


def _weights(adapted: Any) -> dict[str, Any]:
    # Left to decide about the embeddings, peft would ask the hub.
    return require_peft().get_peft_model_state_dict(adapted, save_embedding_layers=False)


class ReportLoss(nn.Module):
    """Cross-entropy of the report's tokens. The images and the prompt are read, not predicted."""

    def __init__(self, model: Any, label_smoothing: float) -> None:
        super().__init__()
        self.model, self.label_smoothing = model, label_smoothing
        self._can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        inputs, targets = batch
        kept = targets.shape[1] + 1  # the question's last token predicts the report's first
        skipping = {"logits_to_keep": kept} if self._can_skip_logits else {}
        logits = self.model(**inputs, **skipping, use_cache=False).logits[:, -kept:-1]
        loss = cross_entropy(
            logits.flatten(0, 1).float(),
            targets.flatten(),
            ignore_index=IGNORED,
            label_smoothing=self.label_smoothing,
        )
        return {"loss": loss}


@dataclass
class Conversations:
    """The training studies, or a seeded sample of them, each answered by its report."""

    task: Task
    chat: Chat
    model: Any

    def __post_init__(self) -> None:
        order = np.random.default_rng(self.task.seed).permutation(len(self.task.studies))
        self.rows = np.sort(order[: self.chat.config.train_studies or None])

    def __len__(self) -> int:
        return len(self.rows)

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        lengths = np.array([len(self.task.raw_reports[row]) for row in self.rows])
        return [self.rows[step] for step in shuffled_steps(lengths, self.chat.config, seed, number)]

    def load(self, rows: Rows) -> Batch:
        reports = [self.task.raw_reports[row] for row in rows.own]
        inputs, targets = self.chat.answered(self.task.studies.take(rows.own), reports)
        return on_device(inputs, self.model.device, self.model.dtype), targets.to(self.model.device)
