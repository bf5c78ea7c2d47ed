"""Small pretrained models in folders, in the layouts that the hub's have."""

import json
import shutil

import torch


def write_models(root):
    import timm
    import transformers as hf

    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vit = hf.ViTConfig(image_size=64, patch_size=16, intermediate_size=48, **size)
    hf.ViTForImageClassification(vit).save_pretrained(root / "vit")
    half = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (root / "vit" / "preprocessor_config.json").write_text(json.dumps(half))
    hf.Dinov2Model(hf.Dinov2Config(patch_size=16, **size)).save_pretrained(root / "dinov2")
    resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 32], depths=[1, 1])
    hf.ResNetModel(resnet).save_pretrained(root / "resnet")
    timm.models._hub.save_for_hf(
        timm.create_model("test_resnet"), root / "timm", safe_serialization=True
    )

    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        ".",
        "-",
        "the",
        "heart",
        "right",
        "side",
    ]
    pieces += [*letters, *(f"##{letter}" for letter in letters)]
    config = hf.BertConfig(
        vocab_size=len(pieces), intermediate_size=48, initializer_range=0.3, **size
    )
    hf.BertModel(config).save_pretrained(root / "bert")
    (root / "bert" / "vocab.txt").write_text("\n".join(pieces))
    return root


def cache_as(name, folder, cache):
    """Put a model's files where a download of `name` into the Hugging Face `cache` would."""
    repository, commit = cache / f"models--{name.replace('/', '--')}", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    return shutil.copytree(folder, repository / "snapshots" / commit)
