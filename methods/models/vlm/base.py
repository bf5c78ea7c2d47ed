"""The pretrained model and its processor."""

from pathlib import Path
from typing import Any

import torch

from methods.models.vlm.config import VLMConfig
from methods.pretrained import loading, multimodal_folder
from methods.training.device import has_bf16
from metrics.base.errors import InputError
from metrics.base.hub import NO_CODE, files_digest, quiet_transformers, weight_files, whole_model

_TILED = ("idefics3", "smolvlm")


def find(config: VLMConfig) -> Path:
    """The model's folder, downloaded if need be."""
    with loading("model", config.model):
        return multimodal_folder(config.model)


def weights_digest(folder: Path) -> str:
    return files_digest(weight_files(folder))[:16]


def load_processor(folder: Path, config: VLMConfig) -> Any:
    with loading("model", config.model), quiet_transformers() as library:
        architecture = library.AutoConfig.from_pretrained(folder, **NO_CODE)
        if type(architecture) not in library.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise ValueError(f"a {architecture.model_type} model does not write text from images")
        processor = library.AutoProcessor.from_pretrained(folder, **NO_CODE)
        if processor.tokenizer.pad_token is None:
            processor.tokenizer.pad_token = processor.tokenizer.eos_token
    if config.epochs and (architecture.is_encoder_decoder or not processor.chat_template):
        raise InputError(
            f"{config.model} is not a decoder with a chat template, so it cannot be tuned here; "
            "--set epochs=0 runs it as it is"
        )
    fit_image_size(processor, architecture, config.image_size)
    return processor


def fit_image_size(processor: Any, architecture: Any, side: int) -> None:
    """SmolVLM would enlarge any image to 17 tiles. Have it read one tile of this side."""
    if not side or architecture.model_type not in _TILED:
        return
    vision = architecture.vision_config
    if side > vision.image_size:
        processor.image_processor.size = {"longest_edge": side}
        return
    if side % (cell := vision.patch_size * architecture.scale_factor):
        raise InputError(f"for this model, image_size must be a multiple of {cell}, not {side}")
    images = processor.image_processor
    images.size = images.max_image_size = {"longest_edge": side}
    images.do_image_splitting = False
    processor.image_seq_len = (side // cell) ** 2


def load_model(folder: Path, config: VLMConfig, device: str) -> Any:
    """Frozen and on the CPU, in the precision that `device` computes in."""
    with loading("model", config.model), quiet_transformers() as library:
        dtype = torch.bfloat16 if has_bf16(device) else torch.float32
        model = whole_model(library.AutoModelForImageTextToText, folder, dtype=dtype)
    return model.requires_grad_(False)
