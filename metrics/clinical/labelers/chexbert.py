"""CheXbert (Smit et al., EMNLP 2020)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metrics.base.errors import InputError, one_line
from metrics.base.pretrained import batches_by_length, device
from metrics.base.storage import content_digest
from metrics.clinical.labelers import chexbert_files
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels, unmentioned

# CheXbert has Lung Opacity before Lung Lesion, and No Finding last.
_HEADS = (*LABELS[1:3], LABELS[4], LABELS[3], *LABELS[5:], LABELS[0])
_CLASSES = np.array([np.nan, POSITIVE, NEGATIVE, UNCERTAIN], dtype=np.float32)
_CHUNK = 2048
_REMEDY = "name a checkpoint with --labeler chexbert:FILE"


class CheXbert:
    def __init__(self, path: Path | None, remedy: str = _REMEDY) -> None:
        import transformers

        self.device = device()
        source = str(path or chexbert_files.ON_HUB)
        try:
            path = path or chexbert_files.from_hub()
            stored = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
            self.model = _model({key.removeprefix("module."): t for key, t in stored.items()})
            folder = chexbert_files.tokenizer_folder(path)
            self.tokenizer = transformers.BertTokenizer.from_pretrained(folder)
            if len(self.tokenizer) != self.model["bert"].config.vocab_size:
                raise ValueError("its vocabulary has another size than the tokenizer's")
        except Exception as error:  # the hub, torch and transformers each raise their own kinds
            raise InputError(
                f"cannot load CheXbert from {source}; {remedy} ({one_line(error, 160)})"
            ) from error
        self.model.eval().to(self.device)
        self.name = f"chexbert-{content_digest(path)[:8]}"

    def label(self, reports: Sequence[str]) -> Labels:
        texts = [" ".join(report.split()) for report in reports]
        distinct, known = list(dict.fromkeys(texts)), dict[str, Labels]()
        for start in range(0, len(distinct), _CHUNK):
            chunk = distinct[start : start + _CHUNK]
            known |= zip(chunk, self.read(chunk)[0], strict=True)
        return np.array([known[text] for text in texts]).reshape(-1, len(LABELS))

    @torch.inference_mode()
    def read(self, texts: list[str]) -> tuple[Labels, NDArray[np.float32]]:
        """Each text's labels, and the vector that they are read from. An empty one has neither."""
        bert, columns = self.model["bert"], [_HEADS.index(label) for label in LABELS]
        labels = unmentioned(len(texts))
        vectors = np.zeros((len(texts), bert.config.hidden_size), np.float32)
        limit = bert.config.max_position_embeddings
        ids = self.tokenizer(texts, truncation=True, max_length=limit)["input_ids"]
        for rows in batches_by_length(list(map(len, ids)), self.device):
            inputs = self.tokenizer.pad({"input_ids": [ids[r] for r in rows]}, return_tensors="pt")
            with torch.autocast(self.device, enabled=False):
                first = bert(**inputs.to(self.device)).last_hidden_state[:, 0]
                classes = [head(first).argmax(1) for head in self.model["linear_heads"]]
            labels[rows] = _CLASSES[torch.stack(classes, 1).cpu().numpy()][:, columns]
            vectors[rows] = first.cpu().numpy()
        empty = np.array([not text for text in texts])
        labels[empty], vectors[empty] = np.nan, 0
        return labels, vectors


def _model(weights: dict[str, torch.Tensor]) -> Any:
    """BERT and its 14 heads, sized by the checkpoint and loaded strictly."""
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
