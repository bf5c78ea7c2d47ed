"""Each study's scores and labels, as columns from which the whole's scores can be had again."""

import math
from collections.abc import Sequence

import numpy as np

from metrics.core.statistic import Statistic
from metrics.scorer import Scorer
from metrics.text.ngrams import ORDERS

Columns = dict[str, Sequence[str | float | None]]

_COUNT_NAMES = {
    "bleu": [
        *(f"{kind}_{n}" for kind in ("matches", "ngrams") for n in range(1, ORDERS + 1)),
        "prediction_length",
        "reference_length",
    ]
}
_FROM_LABELS = "ce"


def per_study(scorer: Scorer, predictions: Sequence[str]) -> Columns:
    """The ids, each score of each study alone, the labels of both sides as 0 or 1, and the counts
    that a corpus-level metric sums. An undefined score is None."""
    statistics = scorer.statistics(predictions)
    scores: Columns = {}
    counts: Columns = {}
    for metric, statistic in statistics.items():
        with np.errstate(all="ignore"):
            alone = statistic.finish(statistic.rows)
        for name, values in alone.items():
            scores[name] = [v if math.isfinite(v) else None for v in values.tolist()]
        if metric != _FROM_LABELS and not _is_mean(statistic):
            names = _COUNT_NAMES.get(metric) or range(1, statistic.rows.shape[1] + 1)
            for part, column in zip(names, statistic.rows.T.tolist(), strict=True):
                counts[f"{metric}:{part}"] = column
    labels: Columns = {}
    if _FROM_LABELS in statistics:
        for side, reports in (("reference", None), ("prediction", predictions)):
            for label, mask in scorer.findings(reports).items():
                labels[f"{side}:{label}"] = mask.astype(int).tolist()
    return {"id": scorer.ids, **scores, **labels, **counts}


def _is_mean(statistic: Statistic) -> bool:
    with np.errstate(all="ignore"):
        alone = statistic.finish(statistic.rows)
    whole = statistic.values()
    return all(math.isclose(alone[name].mean(), whole[name], rel_tol=1e-12) for name in whole)
