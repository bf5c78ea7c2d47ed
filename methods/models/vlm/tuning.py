"""Tuning a LoRA adapter (Hu et al., 2022): its layers, its files, its batches and its loss."""

import inspect
import re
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
from methods.tensors import current_names, does_not_fit, save_tensors
from methods.training.loop import Rows, shuffled_steps
from metrics.base.errors import InputError, one_line
from metrics.base.storage import write_json

Batch = tuple[dict[str, Any], Tensor]
_WEIGHTS, _SETTINGS = "adapter_model.safetensors", "adapter_config.json"
_PREFIX = "base_model.model."
_LORA = re.compile(r"\.lora_[AB](?=\.weight$)")
_PROJECTOR = re.compile("projector|connector|merger")


def require_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        raise InputError(
            "tuning a vlm needs peft: pip install 'cxr-report-bench[vlm]', or --set epochs=0"
        ) from error
    return peft


def _projectors(model: Any) -> dict[str, nn.Module]:
    """What joins the image encoder to the language model. Qwen-VL's lie inside the encoder."""
    found: dict[str, nn.Module] = {}
    for name, module in model.named_modules():
        if _PROJECTOR.search(name) and not any(name.startswith(f"{outer}.") for outer in found):
            found[name] = module
    return found


def image_encoder(model: Any) -> set[nn.Module]:
    """Its modules but the projector; none where transformers does not know which part that is."""
    found = model.get_encoder(modality="image")
    if found is model or found is model.base_model:
        return set()
    return set(found.modules()) - set(nn.ModuleList(_projectors(model).values()).modules())


def attach(model: Any, config: VLMConfig) -> Any:
    """Adapt the linear layers of the language model and the projector, in place. A projector with
    none, as Gemma 3's, is trained whole. The result wraps `model`, and is what `save` takes."""
    frozen = set() if config.tune_vision else image_encoder(model)
    if config.model != BUILT_IN:  # whose random output layer could say nothing
        frozen.add(model.get_output_embeddings())
    layers = [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and layer not in frozen
    ]
    whole = [
        name
        for name, projector in _projectors(model).items()
        if list(projector.parameters())
        and not any(isinstance(layer, nn.Linear) for layer in projector.modules())
    ]
    return _adapted(model, config, layers, whole)


def _adapted(model: Any, config: VLMConfig, layers: list[str], whole: list[str]) -> Any:
    peft = require_peft()
    settings = peft.LoraConfig(
        r=config.rank,
        lora_alpha=config.alpha,
        lora_dropout=config.dropout,
        target_modules=layers,
        modules_to_save=whole or None,
    )
    adapted = peft.get_peft_model(model, settings)
    for parameter in model.parameters():
        if parameter.requires_grad:  # in bf16, a whole projector would lose its small steps
            parameter.data = parameter.data.float()
    # Neither the cache's folder nor the user's goes into a model that may be shared.
    path = Path(config.model).expanduser()
    settings.base_model_name_or_path = path.resolve().name if path.is_dir() else config.model
    return adapted


def save(adapted: Any, folder: Path) -> None:
    save_tensors(folder / _WEIGHTS, _weights(adapted))
    settings = asdict(adapted.active_peft_config)
    settings.pop("runtime_config", None)
    write_json(
        folder / _SETTINGS, settings | {"target_modules": sorted(settings["target_modules"])}
    )


def load(model: Any, config: VLMConfig, folder: Path) -> Any:
    """As `attach`, for the layers that the stored adapter has, and with its weights."""
    try:
        stored = _renamed(model, load_file(folder / _WEIGHTS))
        names = [key.removeprefix(_PREFIX) for key in stored]
        layers = sorted({_LORA.split(name)[0] for name in names if _LORA.search(name)})
        plain = [name for name in names if not _LORA.search(name)]
        whole = [p for p in _projectors(model) if any(name.startswith(f"{p}.") for name in plain)]
        adapted = _adapted(model, config, layers, whole)
        if stored.keys() != _weights(adapted).keys():
            raise RuntimeError("it adapts other layers")
        require_peft().set_peft_model_state_dict(adapted, stored)
    except (SafetensorError, RuntimeError, ValueError) as error:
        raise InputError(f"{folder / _WEIGHTS} {does_not_fit(model)}: {one_line(error)}") from error
    return adapted


def _renamed(model: Any, stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """An adapter's weights, under the installed transformers' names for their layers."""
    adapts = {key: _LORA.sub("", key.removeprefix(_PREFIX)) for key in stored}
    names, renamed = current_names(model, adapts.values()), {}
    for key, old in adapts.items():
        old_layer, new_layer = old.rpartition(".")[0], names[old].rpartition(".")[0]
        renamed[key.replace(_PREFIX + old_layer, _PREFIX + new_layer, 1)] = stored[key]
    return renamed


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
