"""CheXbert (Smit et al., EMNLP 2020). The only part of `metrics` that needs torch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from metrics.base.errors import InputError, one_line
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels, unmentioned

TOKENIZER = "google-bert/bert-base-uncased"
_REPOSITORY, _FILE = "StanfordAIMI/RRG_scorers", "chexbert.pth"
# CheXbert has Lung Opacity before Lung Lesion, and No Finding last.
_HEADS = (*LABELS[1:3], LABELS[4], LABELS[3], *LABELS[5:], LABELS[0])
_CLASSES = np.array([np.nan, POSITIVE, NEGATIVE, UNCERTAIN], dtype=np.float32)
_BATCH = 32


class CheXbert:
    def __init__(self, path: Path | None) -> None:
        import transformers

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        source = str(path or f"{_REPOSITORY}/{_FILE}")
        try:
            if path is None:
                from huggingface_hub import hf_hub_download

                path = Path(hf_hub_download(_REPOSITORY, _FILE))
            stored = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
            self.model = _model({key.removeprefix("module."): t for key, t in stored.items()})
            # A vocab.txt beside the checkpoint saves the download on a machine with no network.
            local = (path.parent / "vocab.txt").is_file()
            self.tokenizer = transformers.BertTokenizer.from_pretrained(
                path.parent if local else TOKENIZER
            )
            if len(self.tokenizer) != self.model["bert"].config.vocab_size:
                raise ValueError("its vocabulary has another size than the tokenizer's")
        except Exception as error:  # the hub, torch and transformers each raise their own kinds
            raise InputError(
                f"cannot load CheXbert from {source}; name a checkpoint with "
                f"--labeler chexbert:FILE ({one_line(error, 160)})"
            ) from error
        self.model.eval().to(self.device)
        with path.open("rb") as file:
            self.name = f"chexbert-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}"

    @torch.inference_mode()
    def label(self, reports: Sequence[str]) -> Labels:
        texts = [" ".join(report.split()) for report in reports]
        distinct = sorted(set(texts) - {""}, key=lambda text: (len(text), text))
        known = {"": unmentioned(1)[0]}
        bert, columns = self.model["bert"], [_HEADS.index(label) for label in LABELS]
        limit = bert.config.max_position_embeddings
        for start in range(0, len(distinct), _BATCH):
            batch = distinct[start : start + _BATCH]
            inputs = self.tokenizer(
                batch, padding=True, truncation=True, max_length=limit, return_tensors="pt"
            )
            first = bert(**inputs.to(self.device)).last_hidden_state[:, 0]
            classes = torch.stack([head(first).argmax(1) for head in self.model["linear_heads"]], 1)
            known |= zip(batch, _CLASSES[classes.cpu().numpy()][:, columns], strict=True)
        return np.array([known[text] for text in texts]).reshape(-1, len(LABELS))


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
