"""Vision-language models of four families at a toy size, saved as the hub's are."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from methods.models.vlm import base

_SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
_TEXT = _SIZES | {"num_hidden_layers": 2, "num_key_value_heads": 1, "initializer_range": 0.2}
_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<turn> {{ message.role }} "
    "{% for part in message.content %}{{ 'IMAGE' if part.type == 'image' else part.text }}"
    "{% endfor %}<end>\n{% endfor %}{% if add_generation_prompt %}<turn> assistant {% endif %}"
)


def write_vlm(family, folder, words):
    torch.manual_seed(0)
    for part in FAMILIES[family](words):
        part.save_pretrained(folder)
    return folder


def _tokenizer(words, **marks):
    tokens = ["<pad>", "<unk>", "<bos>", "<end>", "<turn>", "user", "assistant", *marks.values()]
    splitter = Tokenizer(models.WordLevel({t: i for i, t in enumerate([*tokens, *words])}, "<unk>"))
    splitter.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=splitter,
        pad_token="<pad>",
        unk_token="<unk>",
        bos_token="<bos>",
        eos_token="<end>",
        extra_special_tokens=marks,
    )
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    return tokenizer, _TEXT | ids | {"vocab_size": len(tokenizer)}


def _gemma(words):
    """MedGemma's."""
    tokenizer, text = _tokenizer(words, boi_token="<boi>", eoi_token="<eoi>", image_token="<soft>")
    config = hf.Gemma3Config(
        text_config=text | {"head_dim": 16},
        vision_config=_SIZES | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        mm_tokens_per_image=4,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )
    model = hf.Gemma3ForConditionalGeneration(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    images = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    template = _TEMPLATE.replace("IMAGE", "<boi>")
    return model, hf.Gemma3Processor(images, tokenizer, template, image_seq_length=4)


def _qwen(words):
    """CheXOne's and Lingshu's, in which an image's tokens depend on its size."""
    tokenizer, text = _tokenizer(words, image_token="<pic>", video_token="<film>", open_token="<v>")
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e4}
    config = hf.Qwen2_5_VLConfig(
        text_config=text | {"rope_parameters": rope},
        vision_config={"hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 32}
        | {"depth": 1, "num_heads": 2, "fullatt_block_indexes": [0]},
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
        vision_start_token_id=tokenizer.open_token_id,
    )
    processor = hf.Qwen2_5_VLProcessor(
        hf.Qwen2VLImageProcessor(),
        tokenizer,
        hf.Qwen2VLVideoProcessor(),
        chat_template=_TEMPLATE.replace("IMAGE", "<v><pic>"),
    )
    return hf.Qwen2_5_VLForConditionalGeneration(config), processor


def _llava(words):
    """LLaVA 1.5's, whose template ends a reply with a space and no token."""
    tokenizer, text = _tokenizer(words, image_token="<pic>")
    config = hf.LlavaConfig(
        text_config=text | {"model_type": "llama"},
        vision_config=_SIZES | {"num_hidden_layers": 2, "image_size": 32, "patch_size": 16},
        image_token_index=tokenizer.image_token_id,
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_TEMPLATE.replace("IMAGE", "<pic>").replace("<end>\n", " "),
    )
    return hf.LlavaForConditionalGeneration(config), processor


FAMILIES = {
    "smolvlm": lambda words: base.build(words, 32),
    "gemma": _gemma,
    "qwen": _qwen,
    "llava": _llava,
}
