"""The pretrained model and its processor, or a built-in one that needs no download."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from methods.device import has_bf16
from methods.models.vlm.config import VLMConfig
from metrics.base.errors import InputError
from metrics.base.hub import (
    NO_CODE,
    files_digest,
    loading,
    model_folder,
    quiet_transformers,
    weight_files,
    whole_model,
)

_TILED = ("idefics3", "smolvlm")
_PAD, _UNKNOWN, _END = "<pad>", "<unk>", "<end_of_utterance>"
_MARKS = ("<user>", "<assistant>", "<image>", "<fake_token_around_image>", "<global-img>")
_WORDS, _SIDE = 1000, 64
_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>{% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}<end_of_utterance>"
    "{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"
)


def find(config: VLMConfig) -> Path:
    """The model's folder, downloaded if need be."""
    with loading("model", config.model):
        return model_folder(config.model, needs=[["*processor_config.json"], ["tokenizer*"]])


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


def frequent_words(reports: Sequence[str]) -> list[str]:
    counts = Counter(word for report in reports for word in report.split())
    return sorted(word for word, _ in counts.most_common(_WORDS))


def build(words: Sequence[str], image_size: int) -> tuple[Any, Any]:
    """SmolVLM's architecture at a toy size, and its processor: the same for the same `words`."""
    tokens = dict.fromkeys([_PAD, _UNKNOWN, _END, *_MARKS, *words])
    splitter = Tokenizer(models.WordLevel({t: i for i, t in enumerate(tokens)}, _UNKNOWN))
    splitter.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    with quiet_transformers() as library:
        tokenizer = library.PreTrainedTokenizerFast(
            tokenizer_object=splitter, pad_token=_PAD, unk_token=_UNKNOWN, eos_token=_END
        )
        tokenizer.add_tokens(list(_MARKS), special_tokens=True)
        images = library.Idefics3ImageProcessor()
        processor = library.Idefics3Processor(images, tokenizer, chat_template=_TEMPLATE)
        sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
        ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
        text = {"model_type": "llama", "vocab_size": len(tokens), "num_hidden_layers": 2}
        architecture = library.Idefics3Config(
            vision_config=sizes | {"num_hidden_layers": 1, "image_size": _SIDE, "patch_size": 8},
            text_config=sizes | ids | text,
            image_token_id=processor.image_token_id,
            scale_factor=2,
            **ids,
        )
        model = library.AutoModelForImageTextToText.from_config(architecture)
    fit_image_size(processor, architecture, min(image_size or _SIDE, _SIDE))
    _draw_weights(model.requires_grad_(False))
    return model, processor


def _draw_weights(model: torch.nn.Module) -> None:
    """They are not saved, so they must not depend on how a release of torch draws them."""
    random = np.random.RandomState(0)
    for weight in model.parameters():
        if weight.ndim > 1:
            drawn = random.normal(0, weight[0].numel() ** -0.5, weight.shape)
            weight.copy_(torch.from_numpy(drawn))
