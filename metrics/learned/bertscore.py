"""BERTScore (Zhang et al., ICLR 2020), by default as ReXrank computes it."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metrics.base import hub
from metrics.base.errors import InputError
from metrics.base.files import read_json, read_text
from metrics.base.settings import Config, setting
from metrics.base.storage import content_digest, digest
from metrics.base.store import cached
from metrics.core.metric import Output
from metrics.core.pairs import Pairs
from metrics.core.prose import single_spaced
from metrics.core.statistic import Floats, Statistic, means_of
from metrics.learned.base import ModelMetric, obtaining

if TYPE_CHECKING:
    from metrics.learned.encoder import Encoder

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
    def encoder(self) -> "Encoder":
        from metrics.learned.encoder import Encoder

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
        encoder, weight = self.model.encoder, self._token_weight(pairs)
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
        encoder, corpus = self.model.encoder, pairs.corpus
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
