"""RadCliQ (Yu et al., Patterns 2023): a fitted estimate of a report's errors. Lower is better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metrics.base.errors import InputError
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.core.metric import Floats, Output, Pairs, Statistic, Unavailable, ratio
from metrics.learned.base import CombinedMetric
from metrics.learned.bertscore import DEFAULT_MODEL, BertScore, BertScoreConfig
from metrics.learned.chexbert import CheXbertConfig, SembScore
from metrics.learned.radgraph import RadGraph, RadGraphConfig
from metrics.text.metrics import sentence_bleu_2

# From CXR-Report-Metric (MIT): the inputs' means, scales and coefficients, then the intercept.
_V1 = (
    (0.5379231241, 0.6175725628, 0.7647942121, 0.4473833540),
    (0.3028258411, 0.2243093846, 0.2539439110, 0.2989271671),
    (-0.3770836826, -0.3703000997, -0.2526162179, 4.315e-12),
    2.467e-10,
)
_V0 = (
    (0.5398376019, 0.6312549595, 0.7716797867, 0.4607372065),
    (0.3018344441, 0.2246695075, 0.2475033381, 0.3033667094),
    (-0.4796252645, -0.6762170542, -0.4636657516, 0.2165861905),
    1.6416666667,
)


def radcliq(parts: Floats) -> Statistic:
    """From rows of Yu et al.'s RadGraph-F1, rescaled BERTScore, SembScore and sentence BLEU-2."""
    columns = [
        (parts - mean) / scale @ np.array(coefficients) + intercept
        for mean, scale, coefficients, intercept in (_V1, _V0)
    ]
    return Statistic(np.column_stack([*columns, np.ones(len(parts))]), _finish)


def _finish(total: Floats) -> dict[str, Floats]:
    v1, v0 = total[..., 0] / total[..., 2], total[..., 1] / total[..., 2]
    inverse = ratio(np.ones_like(v1), v1, np.nan)
    if (v1 > 0).any() and (v1 < 0).any():  # resamples on both sides of the pole give no interval
        inverse = np.full_like(inverse, np.nan)
    return {"radcliq_v1": v1, "radcliq_v0": v0, "radcliq_v1_inverse": inverse}


@dataclass(frozen=True)
class RadCliQConfig(Config):
    bertscore: str = setting(DEFAULT_MODEL, "A folder with a copy of distilroberta-base.")
    chexbert: str = setting("", "CheXbert's checkpoint.")
    radgraph: str = setting("", "RadGraph's archive or folder.")
    annotations: str = setting("", "Saved RadGraph annotations, in place of the annotator.")
    idf: bool = setting(False, "BERTScore with idf, as RadEval has it.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {"idf": self.idf}  # the signature has the weights, wherever they lie


class RadCliQ(CombinedMetric):
    Config = RadCliQConfig
    outputs = (
        Output("radcliq_v1", "RadCliQ-v1", higher_is_better=False),
        Output("radcliq_v0", "RadCliQ-v0", higher_is_better=False, headline=False),
        Output("radcliq_v1_inverse", "1/RadCliQ-v1", headline=False),
    )

    def __init__(self, config: RadCliQConfig) -> None:
        super().__init__(config)
        graphs = RadGraphConfig(radgraph=config.radgraph, annotations=config.annotations)
        self._radgraph = RadGraph(graphs)
        self._sembscore = SembScore(CheXbertConfig(config.chexbert))
        self._bertscore = BertScore(BertScoreConfig(config.bertscore, idf=config.idf))
        self.parts = (self._radgraph, self._sembscore, self._bertscore)
        self.source = self._radgraph.source

    @property
    def signature(self) -> str:
        try:
            self.check()  # which stops at the first missing part, and downloads no more
        except Unavailable:
            return ""
        return digest([(part.version, part.signature) for part in self.parts])

    def check(self) -> None:
        self._radgraph.check()
        self._sembscore.check()
        if self._bertscore.model.name != DEFAULT_MODEL:
            raise InputError(f"RadCliQ was fitted to {DEFAULT_MODEL}, not {self.config.bertscore}")

    def statistic(self, pairs: Pairs) -> Statistic:
        self.check()
        parts = (
            self._radgraph.rows(pairs)[:, -1],
            self._bertscore.rows(pairs)[:, -1],
            self._sembscore.rows(pairs),
            list(map(sentence_bleu_2, pairs.prose, pairs.references)),
        )
        return radcliq(np.column_stack(parts))
