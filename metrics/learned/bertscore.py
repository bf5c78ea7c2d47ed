"""BERTScore (Zhang et al., ICLR 2020), by default as ReXrank computes it."""

import csv
import math
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from metrics.base import hub
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError
from metrics.base.files import read_json, read_text
from metrics.base.settings import Config, setting
from metrics.base.storage import content_digest, digest
from metrics.base.store import cached
from metrics.core.metric import Floats, Output, Pairs, Statistic, means_of
from metrics.core.prose import single_spaced
from metrics.learned.base import ModelMetric, obtaining

DEFAULT_MODEL = "distilbert/distilroberta-base"
_DEFAULT_WEIGHTS = "2b11ca9cf3d2cbb44cc1a93ad96aedc2894231ae6e33e2d2268c3d7b1ff97663"
# The makers' layer for each model, and their baselines of precision, recall and F1 at that layer.
_KNOWN = {
    DEFAULT_MODEL: (5, (0.84732, 0.84759504, 0.8473319)),
    "FacebookAI/roberta-large": (17, (0.83150584, 0.8314941, 0.83122575)),
    "FacebookAI/roberta-base": (10, (0.8146725, 0.8146619, 0.814463)),
    "distilbert/distilbert-base-uncased": (5, (0.6666034, 0.66660464, 0.66620487)),
    "google-bert/bert-base-uncased": (9, (0.35375935, 0.3537393, 0.35219112)),
}
_FULL_NAMES = {name.partition("/")[2]: name for name in _KNOWN}
_REMEDY = "name a folder with bertscore:model=DIR"
Vectors = NDArray[np.float32]
_KEPT_BYTES = 4_000_000_000  # 25,000 reports of 50 tokens under a model 768 wide
# Their first word is another token without a space before it, and the makers' scores have one.
_LEADING_SPACE = ("roberta", "gpt2", "bart", "longformer")


@dataclass(frozen=True)
class BertScoreConfig(Config):
    model: str = setting(DEFAULT_MODEL, "A hub name or a folder.")
    layer: int = setting(0, "The layer to read. 0 is the makers' choice, or else the last.", low=0)
    idf: bool = setting(False, "Weigh tokens by how rare they are in the references.")
    rescale: bool = setting(True, "Stretch the scores so that unrelated texts get about 0.")
    baseline: str = setting("", "For rescaling other models: one of bert-score's baseline files.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {"idf": self.idf}  # the signature has the rest, wherever the files lie


class _Model:
    def __init__(self, name: str, layer: int) -> None:
        self.name = _FULL_NAMES.get(name, name) if not Path(name).is_dir() else name
        self.folder = hub.model_folder(self.name)
        if not (files := hub.weight_files(self.folder)):
            raise FileNotFoundError("it has no weights")
        if content_digest(files[0]) == _DEFAULT_WEIGHTS:
            self.name = DEFAULT_MODEL
        config = read_json(self.folder / "config.json")
        depth = next(config[k] for k in ("num_hidden_layers", "n_layers", "n_layer") if k in config)
        self.layer = layer or (_KNOWN[self.name][0] if self.name in _KNOWN else depth)
        if self.layer > depth:
            raise InputError(f"bertscore: {name} has {depth} layers, so it has no layer {layer}")
        made = hub.files_digest([self.folder / "config.json", *files])
        self.signature = digest(made, hub.tokenizer_digest(self.folder), self.layer)

    @cached_property
    def network(self) -> "Encoder":
        with obtaining(self.name, _REMEDY):
            return Encoder(self.folder, self.layer)


class BertScore(ModelMetric[_Model]):
    Config, argument = BertScoreConfig, "model"
    outputs = (
        Output("bertscore_precision", "BERTScore precision", headline=False),
        Output("bertscore_recall", "BERTScore recall", headline=False),
        Output("bertscore_f1", "BERTScore"),
    )
    _idf: tuple[str, Callable[[int], float]] | None = None
    _corpus: tuple[Sequence[str], str] | None = None

    def find_model(self) -> _Model:
        with obtaining(self.config.model, _REMEDY):
            return _Model(self.config.model, self.config.layer)

    @property
    def signature(self) -> str:
        return super().signature and digest(super().signature, self._baseline.tolist())

    def check(self) -> None:
        _ = self._baseline  # a missing one is told before any training or encoding

    def statistic(self, pairs: Pairs) -> Statistic:
        return means_of([output.name for output in self.outputs], self.rows(pairs))

    def rows(self, pairs: Pairs) -> Floats:
        """Each pair's precision, recall and F1."""
        self.check()
        sides = zip(pairs.prose, pairs.references, strict=True)
        texts = [(single_spaced(said), single_spaced(true)) for said, true in sides]
        signature = digest("bertscore", self.version, self.model.signature, self._counted(pairs))
        results = cached(
            "BERTScore", signature, texts, lambda new: self._match(new, pairs), 256, pairs.recurs
        )
        rows = np.frombuffer(b"".join(results)).reshape(-1, 3)
        return (rows - self._baseline) / (1 - self._baseline)

    def _match(self, texts: list[tuple[str, str]], pairs: Pairs) -> list[bytes]:
        encoder, weight = self.model.network, self._token_weight(pairs)
        distinct = list(dict.fromkeys(text for pair in texts for text in pair))
        ids = dict(zip(distinct, encoder.token_ids(distinct), strict=True))
        vectors = encoder.vectors(ids, ids if pairs.recurs else {true for _, true in texts})
        shares = {text: np.array([weight(token) for token in ids[text]]) for text in distinct}
        rows = np.zeros((len(texts), 3))
        for row, (said, true) in enumerate(texts):
            if shares[said].any() and shares[true].any():
                cosines = vectors[said] @ vectors[true].T
                precision = cosines.max(1) @ shares[said] / shares[said].sum()
                recall = cosines.max(0) @ shares[true] / shares[true].sum()
                rows[row] = precision, recall, 2 * precision * recall / (precision + recall or 1)
        return [row.tobytes() for row in rows]

    def _counted(self, pairs: Pairs) -> str:
        """A digest of the texts that the tokens' weights are counted in, if there are any."""
        if not self.config.idf:
            return ""
        if self._corpus is None or self._corpus[0] is not pairs.corpus:
            self._corpus = pairs.corpus, digest(sorted(map(single_spaced, pairs.corpus)))
        return self._corpus[1]

    def _token_weight(self, pairs: Pairs) -> Callable[[int], float]:
        encoder, corpus = self.model.network, pairs.corpus
        if not self.config.idf:
            return lambda token: float(token not in encoder.markers)
        if self._idf is None or self._idf[0] != self._counted(pairs):
            counts: Counter[int] = Counter()
            for start in range(0, len(corpus), 1024):
                texts = [single_spaced(text) for text in corpus[start : start + 1024]]
                counts.update(token for ids in encoder.token_ids(texts) for token in set(ids))
            total = len(corpus) + 1
            self._idf = self._counted(pairs), lambda token: math.log(total / (counts[token] + 1))
        return self._idf[1]

    @cached_property
    def _baseline(self) -> Floats:
        model = self.model
        if not self.config.rescale:
            return np.zeros(3)
        if self.config.baseline:
            return _read_baseline(Path(self.config.baseline).expanduser(), model.layer)
        if model.name in _KNOWN and _KNOWN[model.name][0] == model.layer:
            return np.array(_KNOWN[model.name][1])
        raise InputError(
            f"bertscore has no baseline to rescale layer {model.layer} of {model.name} with; "
            "add rescale=false, or baseline=FILE"
        )


def _read_baseline(path: Path, layer: int) -> Floats:
    try:
        rows = {int(row["LAYER"]): row for row in csv.DictReader(read_text(path).splitlines())}
        values = np.array([float(rows[layer][column]) for column in "PRF"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, csv.Error):
        values = np.full(3, np.nan)
    if not (values < 1).all():
        raise InputError(f"{path} needs columns LAYER,P,R,F, and numbers below 1 for layer {layer}")
    return values


class Encoder:
    """The first `layers` layers of the model in `folder`."""

    def __init__(self, folder: Path, layers: int) -> None:
        with hub.quiet_transformers() as library:
            config = library.AutoConfig.from_pretrained(folder, **hub.NO_CODE)
            if config.is_encoder_decoder:
                raise ValueError("it is an encoder-decoder model, and only encoders are supported")
            config.num_hidden_layers = layers
            self.tokenizer = library.AutoTokenizer.from_pretrained(folder, **hub.NO_CODE)
            model = hub.whole_model(library.AutoModel, folder, unused="pooler", config=config)
        self.model = model.float().eval()
        self.prefix = " " if config.model_type in _LEADING_SPACE else ""
        positions = getattr(config, "max_position_embeddings", 512)
        reserved = 2 if "roberta" in config.model_type else 0
        self.limit = min(self.tokenizer.model_max_length, positions - reserved)
        self.markers = {self.tokenizer.cls_token_id, self.tokenizer.sep_token_id}
        self._shelf = _Shelf()

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [self.prefix + text if text else "" for text in texts]
        return self.tokenizer(spaced, truncation=True, max_length=self.limit)["input_ids"]

    def vectors(self, ids: dict[str, list[int]], kept: Collection[str]) -> dict[str, Vectors]:
        """Unit vectors for each text's `ids`. Those of the `kept` texts serve later calls too."""
        import torch

        device = torch.device(hub.device())
        self.model.to(device)
        found = {text: self._shelf.get(text) for text in ids if text in self._shelf.places}
        new = [text for text in ids if text not in found]
        for rows in hub.batches_by_length([len(ids[text]) for text in new], device.type):
            batch = [torch.tensor(ids[new[row]]) for row in rows]
            padding = self.tokenizer.pad_token_id or 0
            tokens = torch.nn.utils.rnn.pad_sequence(batch, True, padding)
            mask = torch.arange(tokens.shape[1]) < torch.tensor([len(t) for t in batch])[:, None]
            # A caller's training loop may have autocast on, which would move the scores.
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                states = self.model(
                    input_ids=tokens.to(device), attention_mask=mask.long().to(device)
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
