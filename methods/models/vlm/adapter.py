"""The LoRA adapter (Hu et al., 2022), stored as peft stores it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from methods.models.vlm.config import BUILT_IN, VLMConfig
from methods.training.checkpoint import save_tensors
from metrics.base.errors import InputError, one_line
from metrics.base.storage import write_json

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
