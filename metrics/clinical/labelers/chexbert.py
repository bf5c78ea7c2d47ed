"""CheXbert (Smit et al., EMNLP 2020)."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metrics.base import hub
from metrics.base.storage import content_digest, digest
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels, unmentioned

_FILE = "chexbert.pth"
ON_HUB = f"{hub.SCORERS}/{_FILE}"
_TOKENIZER = "google-bert/bert-base-uncased"
# CheXbert has Lung Opacity before Lung Lesion, and No Finding last.
_HEADS = (*LABELS[1:3], LABELS[4], LABELS[3], *LABELS[5:], LABELS[0])
_CLASSES = np.array([np.nan, POSITIVE, NEGATIVE, UNCERTAIN], dtype=np.float32)
_CHUNK = 2048


class CheXbert:
    """`file` is the checkpoint; empty for the hub's. Finding the files needs no torch."""

    def __init__(self, file: str) -> None:
        self.path = Path(file).expanduser() if file else hub.hub_file(hub.SCORERS, _FILE)
        made = content_digest(self.path)
        # A vocabulary beside the checkpoint saves the download on a machine with no network.
        self._vocabulary = self.path.with_name("vocab.txt")
        if not self._vocabulary.is_file():
            self._vocabulary = hub.hub_file(_TOKENIZER, "vocab.txt")
        self.name = f"chexbert-{made[:8]}"
        self.signature = digest("chexbert", made, self._vocabulary.read_text("utf-8").split())

    def loaded(self) -> Self:
        """Read the checkpoint now, so that a bad one is told before any other work."""
        _ = self._network
        return self

    @cached_property
    def _network(self) -> tuple[Any, Any]:
        """The model, which stays on the CPU until it is used, and its tokenizer."""
        import torch
        from transformers import BertTokenizer

        stored = torch.load(self.path, map_location="cpu", weights_only=True)["model_state_dict"]
        model = _model({key.removeprefix("module."): tensor for key, tensor in stored.items()})
        tokenizer = BertTokenizer.from_pretrained(self._vocabulary.parent)
        if len(tokenizer) != model["bert"].config.vocab_size:
            raise ValueError("its vocabulary has another size than the tokenizer's")
        return model.eval(), tokenizer

    def label(self, reports: Sequence[str]) -> Labels:
        texts = [" ".join(report.split()) for report in reports]
        distinct, known = list(dict.fromkeys(texts)), dict[str, Labels]()
        for start in range(0, len(distinct), _CHUNK):
            chunk = distinct[start : start + _CHUNK]
            known |= zip(chunk, self.read(chunk)[0], strict=True)
        return np.array([known[text] for text in texts]).reshape(-1, len(LABELS))

    def read(self, texts: list[str]) -> tuple[Labels, NDArray[np.float32]]:
        """Each text's labels, and the vector that they are read from. An empty one has neither."""
        import torch

        (model, tokenizer), device = self._network, torch.device(hub.device())
        bert, columns = model.to(device)["bert"], [_HEADS.index(label) for label in LABELS]
        labels = unmentioned(len(texts))
        vectors = np.zeros((len(texts), bert.config.hidden_size), np.float32)
        limit = bert.config.max_position_embeddings
        ids = tokenizer(texts, truncation=True, max_length=limit)["input_ids"]
        for rows in hub.batches_by_length(list(map(len, ids)), device.type):
            inputs = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                first = bert(**inputs.to(device)).last_hidden_state[:, 0]
                classes = [head(first).argmax(1) for head in model["linear_heads"]]
            labels[rows] = _CLASSES[torch.stack(classes, 1).cpu().numpy()][:, columns]
            vectors[rows] = first.cpu().numpy()
        empty = np.array([not text for text in texts])
        labels[empty], vectors[empty] = np.nan, 0
        return labels, vectors


def _model(weights: dict[str, Any]) -> Any:
    """BERT and its 14 heads, sized by the checkpoint and loaded strictly."""
    import torch
    import transformers

    weights.pop("bert.embeddings.position_ids", None)
    words, width = weights["bert.embeddings.word_embeddings.weight"].shape
    config = transformers.BertConfig(
        vocab_size=words,
        hidden_size=width,
        num_hidden_layers=sum(key.endswith("intermediate.dense.bias") for key in weights),
        num_attention_heads=max(1, width // 64),
        intermediate_size=len(weights["bert.encoder.layer.0.intermediate.dense.bias"]),
        max_position_embeddings=len(weights["bert.embeddings.position_embeddings.weight"]),
    )
    heads = [torch.nn.Linear(width, 2 if label == "No Finding" else 4) for label in _HEADS]
    model = torch.nn.ModuleDict(
        {"bert": transformers.BertModel(config), "linear_heads": torch.nn.ModuleList(heads)}
    )
    model.load_state_dict(weights)
    return model
