"""Small models with random weights, in the layouts of the real ones."""

import json
import re
from unittest.mock import patch

import pytest
import torch

from metrics.learned.radgraph import base_loaders

REFERENCES = [
    "The heart is mildly enlarged. No pleural effusion.",
    "The lungs are clear. No pneumothorax.",
    "There is a small left pleural effusion, which is new.",
    "Stable opacity in the right lower lobe.",
    "No acute disease.",
    "The lungs are clear. No pneumothorax.",
]
PREDICTIONS = [
    "The heart is enlarged.",
    "The lungs are clear. No pneumothorax.",
    "No pleural effusion. The lungs are clear.",
    "New opacity in the left lower lobe, with a small effusion and a quite unknown word.",
    "No acute disease. " * 200,
    "There is no disease.",
]


def write_bert(folder, layers=3, seed=0, lowercase=False):
    from transformers import BertConfig, BertModel, BertTokenizer

    found = re.findall(r"\w+|[.,]", " ".join([*REFERENCES, *PREDICTIONS[:3], "a b"]))
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted({*found, *map(str.lower, found)}),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(words))
    options = {"do_lower_case": lowercase, "model_max_length": 512}
    BertTokenizer.from_pretrained(folder, **options).save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 64, "num_attention_heads": 1, "intermediate_size": 16}
    config = BertConfig(
        vocab_size=len(words), num_hidden_layers=layers, initializer_range=0.2, **sizes
    )
    model = BertModel(config).eval()
    model.save_pretrained(folder)
    return model


def write_chexbert(folder):
    """Returns the encoder and its 14 heads, in CheXbert's order."""
    bert = write_bert(folder, layers=2, lowercase=True)
    heads = [torch.nn.Linear(64, 2 if head == 13 else 4) for head in range(14)]
    whole = torch.nn.ModuleDict({"bert": bert, "linear_heads": torch.nn.ModuleList(heads)})
    weights = {f"module.{key}": value for key, value in whole.state_dict().items()}
    torch.save({"model_state_dict": weights}, folder / "chexbert.pth")
    return bert, heads


def write_radgraph(parent):
    """Writes `parent/radgraph`, and returns the makers' scorer on it."""
    radgraph = pytest.importorskip("radgraph", reason="the radgraph extra is not installed")
    from radgraph.allennlp.common import cached_transformers

    write_bert(parent / "base", layers=1)
    folder, base = parent / "radgraph", {"model_name": str(parent / "base"), "max_length": 512}
    (folder / "vocabulary").mkdir(parents=True)
    for name, text in {
        "non_padded_namespaces": "*labels\n",
        "radgraph__ner_labels": "\nOBS-DP\nOBS-DA\nANAT-DP\n",
        "radgraph__relation_labels": "modify\nlocated_at\n",
    }.items():
        (folder / "vocabulary" / f"{name}.txt").write_text(text)
    events = {"trigger_spans_per_word": 0.3, "argument_spans_per_word": 0.8, "loss_weights": {}}
    model = dict.fromkeys(("type", "initializer", "module_initializer"), "unused") | {
        "embedder": {"token_embedders": {"bert": base}},
        "feature_size": 4,
        "max_span_width": 1,
        "target_task": "relation",
        "feedforward_params": {"num_layers": 1, "hidden_dims": 8, "dropout": 0.4},
        "loss_weights": {"ner": 1, "relation": 1, "coref": 0, "events": 0},
        "modules": {
            "ner": {},
            "relation": {"spans_per_word": 0.3},
            "coref": {"spans_per_word": 0.3, "max_antecedents": 3},
            "events": events,
        },
    }
    reader = {"max_span_width": 1, "token_indexers": {"bert": base}}
    (folder / "config.json").write_text(json.dumps({"dataset_reader": reader, "model": model}))
    torch.save({}, folder / "weights.th")
    with (
        patch.multiple(cached_transformers, **base_loaders(parent / "base")),
        patch.object(torch.nn.Module, "load_state_dict"),
    ):
        theirs = radgraph.F1RadGraph("all", "radgraph", cuda=-1, model_cache_dir=str(parent))
    torch.save(theirs.radgraph.model.state_dict(), folder / "weights.th")
    return theirs
