"""SmolVLM's architecture at a toy size, with random weights. It needs no download."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from methods.models.vlm.base import fit_image_size
from metrics.base.hub import quiet_transformers

_PAD, _UNKNOWN, _END = "<pad>", "<unk>", "<end_of_utterance>"
_MARKS = ("<user>", "<assistant>", "<image>", "<fake_token_around_image>", "<global-img>")
_WORDS, _SIDE = 1000, 64
_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>{% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}<end_of_utterance>"
    "{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"
)


def frequent_words(reports: Sequence[str]) -> list[str]:
    counts = Counter(word for report in reports for word in report.split())
    return sorted(word for word, _ in counts.most_common(_WORDS))


def build(words: Sequence[str], image_size: int) -> tuple[Any, Any]:
    """The model and its processor, the same for the same `words`."""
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
