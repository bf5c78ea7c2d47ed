"""SembScore (Yu et al., Patterns 2023) and F1CheXbert, from one pass of CheXbert over each text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metrics.base.settings import Config, setting
from metrics.base.store import cached
from metrics.clinical.efficacy import macro
from metrics.clinical.labelers.chexbert import ON_HUB, CheXbert
from metrics.clinical.labels import FIVE_LABELS, LABELS, Labels, present, unmentioned
from metrics.clinical.recognition import not_reports
from metrics.core.metric import Floats, Output, Pairs, Statistic, mean_of, ratio
from metrics.learned.base import ModelMetric, obtaining

_REMEDY = "name a checkpoint with the option chexbert=FILE"
_SUBSETS = {14: list(range(len(LABELS))), 5: [LABELS.index(name) for name in FIVE_LABELS]}


@dataclass(frozen=True)
class CheXbertConfig(Config):
    chexbert: str = setting("", "The checkpoint, if it is not to come from the hub.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {}  # the signature has its content, wherever it lies


class _Model:
    def __init__(self, file: str) -> None:
        self.name = f"CheXbert from {file or ON_HUB}"
        with obtaining(self.name, _REMEDY):
            self._chexbert = CheXbert(file)
        self.signature = self._chexbert.signature

    @cached_property
    def network(self) -> CheXbert:
        with obtaining(self.name, _REMEDY):
            return self._chexbert.loaded()

    def read(self, pairs: Pairs) -> tuple[Labels, Labels, Floats]:
        """The predictions' labels, the references' labels, and each pair's cosine."""
        sides = zip(pairs.prose, pairs.references, strict=True)
        texts = [" ".join(text.split()) for pair in sides for text in pair]
        results = cached("CheXbert", self.signature, texts, self._encode, 512, pairs.recurs)
        said, true, cosines = unmentioned(len(pairs)), unmentioned(len(pairs)), np.zeros(len(pairs))
        for row, pair in enumerate(zip(results, results, strict=True)):
            first, second = (np.frombuffer(result, np.float32) for result in pair)
            said[row], true[row] = first[: len(LABELS)], second[: len(LABELS)]
            a, b = first[len(LABELS) :].astype(float), second[len(LABELS) :].astype(float)
            cosines[row] = a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1)
        return said, true, cosines

    def _encode(self, texts: list[str]) -> list[bytes]:
        return [row.tobytes() for row in np.hstack(self.network.read(texts))]


class _CheXbertMetric(ModelMetric[_Model]):
    Config, argument = CheXbertConfig, "chexbert"

    def find_model(self) -> _Model:
        return _Model(self.config.chexbert)


class SembScore(_CheXbertMetric):
    outputs = (Output("sembscore", "SembScore"),)

    def rows(self, pairs: Pairs) -> Floats:
        return pairs.shared(self.model.read)[2]

    def statistic(self, pairs: Pairs) -> Statistic:
        return mean_of("sembscore", self.rows(pairs))


class F1CheXbert(_CheXbertMetric):
    """Uncertain counts as present, whatever `--uncertain` says, as in the makers' package."""

    version = 2
    outputs = (
        *(
            Output(
                f"f1chexbert_{average}_{size}",
                f"F1CheXbert {average}-{size}",
                headline=average == "micro",
            )
            for size in _SUBSETS
            for average in ("micro", "macro", "weighted")
        ),
        Output("f1chexbert_accuracy_5", "CheXbert accuracy-5", headline=False),
    )

    def statistic(self, pairs: Pairs) -> Statistic:
        said, true = (present(labels, 1) for labels in pairs.shared(self.model.read)[:2])
        for labels, texts in ((said, pairs.predictions), (true, pairs.references)):
            labels[list(not_reports(texts, english=True)), 0] = False
        exact = (said == true)[:, _SUBSETS[5]].all(1)
        rows = np.column_stack([said & true, said, true, exact, np.ones(len(pairs))])
        return Statistic(rows, _finish)


def _finish(total: Floats) -> dict[str, Floats]:
    values = {}
    for size, subset in _SUBSETS.items():
        hits, said, true = (part[..., subset] for part in np.split(total[..., :-2], 3, axis=-1))
        each = ratio(2 * hits, said + true, np.nan)
        values[f"f1chexbert_micro_{size}"] = ratio(2 * hits.sum(-1), (said + true).sum(-1))
        values[f"f1chexbert_macro_{size}"] = macro(each)
        values[f"f1chexbert_weighted_{size}"] = ratio(np.nansum(each * true, -1), true.sum(-1))
    return values | {"f1chexbert_accuracy_5": total[..., -2] / total[..., -1]}
