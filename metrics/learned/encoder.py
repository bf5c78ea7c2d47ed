"""A transformer's token vectors, computed once for each text."""

import tempfile
import weakref
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray

from metrics.base.cache import cache_folder
from metrics.base.pretrained import (
    NO_CODE,
    batches_by_length,
    device,
    quiet_transformers,
    whole_model,
)

Vectors = NDArray[np.float32]
_KEPT_BYTES = 4_000_000_000  # 25,000 reports of 50 tokens under a model 768 wide
# Their first word is another token without a space before it, and the makers' scores have one.
_LEADING_SPACE = ("roberta", "gpt2", "bart", "longformer")


class Encoder:
    """The first `layers` layers of the model in `folder`."""

    def __init__(self, folder: Path, layers: int) -> None:
        with quiet_transformers() as library:
            config = library.AutoConfig.from_pretrained(folder, **NO_CODE)
            if config.is_encoder_decoder:
                raise ValueError("it is an encoder-decoder model, and only encoders are supported")
            config.num_hidden_layers = layers
            self.tokenizer = library.AutoTokenizer.from_pretrained(folder, **NO_CODE)
            model = whole_model(library.AutoModel, folder, unused="pooler", config=config)
        self.device = device()
        self.model = model.float().eval().to(self.device)
        self.prefix = " " if config.model_type in _LEADING_SPACE else ""
        positions = getattr(config, "max_position_embeddings", 512)
        reserved = 2 if "roberta" in config.model_type else 0
        self.limit = min(self.tokenizer.model_max_length, positions - reserved)
        self.markers = {self.tokenizer.cls_token_id, self.tokenizer.sep_token_id}
        self._shelf = _Shelf()

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [self.prefix + text if text else "" for text in texts]
        return self.tokenizer(spaced, truncation=True, max_length=self.limit)["input_ids"]

    @torch.inference_mode()
    def vectors(self, ids: dict[str, list[int]], kept: Collection[str]) -> dict[str, Vectors]:
        """Unit vectors for each text's `ids`. Those of the `kept` texts serve later calls too."""
        found = {text: self._shelf.get(text) for text in ids if text in self._shelf.places}
        new = [text for text in ids if text not in found]
        for rows in batches_by_length([len(ids[text]) for text in new], self.device):
            batch = [torch.tensor(ids[new[row]]) for row in rows]
            padding = self.tokenizer.pad_token_id or 0
            tokens = torch.nn.utils.rnn.pad_sequence(batch, True, padding)
            mask = torch.arange(tokens.shape[1]) < torch.tensor([len(t) for t in batch])[:, None]
            # A caller's training loop may have autocast on, which would move the scores.
            with torch.autocast(self.device, enabled=False):
                states = self.model(
                    input_ids=tokens.to(self.device), attention_mask=mask.long().to(self.device)
                ).last_hidden_state
            units = torch.nn.functional.normalize(states, dim=-1).cpu().numpy()
            for row, each in zip(rows, units, strict=True):
                text = new[row]
                found[text] = each[: len(ids[text])]
                if text in kept:
                    self._shelf.put(text, found[text])
        return found


class _Shelf:
    """Vectors in a temporary file, since a large split's would not fit in memory. When it is full,
    or the disk is, further texts are encoded again each time that they are needed."""

    def __init__(self) -> None:
        self.places: dict[str, tuple[int, tuple[int, ...]]] = {}
        self._end = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        cache_folder().mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=cache_folder(), buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, text: str, vectors: Vectors) -> None:
        if self._end + vectors.nbytes <= _KEPT_BYTES:
            with suppress(OSError):
                self._file.seek(self._end)
                if self._file.write(vectors.tobytes()) == vectors.nbytes:
                    self.places[text] = self._end, vectors.shape
                    self._end += vectors.nbytes

    def get(self, text: str) -> Vectors:
        start, shape = self.places[text]
        self._file.seek(start)
        return np.frombuffer(self._file.read(4 * shape[0] * shape[1]), np.float32).reshape(shape)
