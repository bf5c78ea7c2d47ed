"""Whether a trained model uses its parts, measured on the validation split."""

import math
from dataclasses import dataclass

import numpy as np

from bench.datasets.dataset import Dataset
from bench.evaluation import swaps
from bench.evaluation.findings_auc import contrasts, pooled_auc
from bench.runs.predict import predict
from methods.interface import Method, Studies
from methods.neural.method import NeuralMethod
from methods.neural.probing import Behaviour, Prober
from metrics.base.errors import InputError
from metrics.clinical.labels import present
from metrics.core import resampling
from metrics.core.scores import Score
from metrics.core.statistic import Floats
from metrics.text.protocols import frequent_words

RESAMPLES = 1000


@dataclass(frozen=True)
class Probe:
    samples: int
    signature: str
    unchanged: dict[str, Score]
    """The model as it is: `log_likelihood`, `cider` and `finding_auc`."""
    components: dict[str, dict[str, dict[str, Score]]]
    """For each component, under `swap` and `mean`: `reports_changed`, and the change in those."""


def probe(method: Method, dataset: Dataset, studies: Studies) -> Probe:
    """`studies` are what the method is given of the dataset's validation split."""
    scorer = dataset.scorer("val", metrics=["cider"])
    count = int(scorer.studies.max()) + 1
    if count < 2:
        raise InputError("swapping needs at least two studies in the validation split")
    sources = resampling.wrong_studies(scorer.studies, 0)
    pairs = contrasts(dataset.tokenised, scorer.labeler)
    truth = present(scorer.labels)[:, [pair.label for pair in pairs]]
    if isinstance(method, NeuralMethod):
        sentences = [pair.stated for pair in pairs] + [pair.denied for pair in pairs]
        words = frequent_words(dataset.tokenised, method.config.min_count)
        prober = Prober(method, studies, dataset.text.tokenise(scorer.raw), sentences, words)
        before = prober.unchanged()
        changed = {
            name: {"swap": prober.swapped(name, sources), "mean": prober.averaged(name)}
            for name in prober.values
        }
    else:
        before, changed = _without_a_network(method, studies, sources)

    # Row 0 counts every study once, and the others are bootstrap resamples of whole studies.
    draws = np.random.default_rng(resampling.SEED).multinomial(
        count, [1 / count] * count, RESAMPLES
    )
    weights = np.vstack([np.ones(count), draws])[:, scorer.studies]

    def mean(values: Floats) -> Floats:
        return weights @ values / weights.sum(1)

    def measures(behaviour: Behaviour) -> dict[str, Floats]:
        cider, found = scorer.score(behaviour.reports, RESAMPLES), {}
        if behaviour.likelihoods is not None:
            found["log_likelihood"] = mean(behaviour.likelihoods)
        if (value := cider["cider"].value) is not None:
            found["cider"] = np.append(value, cider.replicates["cider"])
        if behaviour.openings is not None:
            odds = behaviour.openings[:, : len(pairs)] - behaviour.openings[:, len(pairs) :]
            # Rounded, or a model that ignores a study would still order studies, by rounding error.
            found["finding_auc"] = pooled_auc(odds.round(4), truth, weights)
        return found

    def effect(behaviour: Behaviour) -> dict[str, Score]:
        differs = np.not_equal(behaviour.reports, before.reports).astype(float)
        changes = {name: _score(each - first[name]) for name, each in measures(behaviour).items()}
        return {"reports_changed": _score(mean(differs))} | changes

    first = measures(before)
    return Probe(
        samples=len(studies),
        signature=scorer.signature,
        unchanged={name: _score(values) for name, values in first.items()},
        components={
            name: {way: effect(behaviour) for way, behaviour in ways.items()}
            for name, ways in changed.items()
        },
    )


def _without_a_network(
    method: Method, studies: Studies, sources: np.ndarray
) -> tuple[Behaviour, dict[str, dict[str, Behaviour]]]:
    """The inputs are all that can be reached, so each of them is a component."""

    def behaviour(changed: Studies) -> Behaviour:
        return Behaviour([each.report for each in predict(method, changed)])

    before, parts = behaviour(studies), swaps.components(method.inputs_for(method.config))
    ways: dict[str, dict[str, Behaviour]] = {}
    for part in parts:
        plain = swaps.averaged(studies, part)
        if len(parts) == 1:  # then a report depends on this part of its own study alone
            swapped = Behaviour([before.reports[row] for row in sources])
            mean = Behaviour(list(behaviour(plain.take([0])).reports) * len(studies))
        else:
            swapped, mean = behaviour(swaps.swapped(studies, part, sources)), behaviour(plain)
        ways[part] = {"swap": swapped, "mean": mean}
    return before, ways


def _score(values: Floats) -> Score:
    if math.isnan(values[0]):
        return Score(None, reason="undefined: no finding is both present and absent in validation")
    return Score(float(values[0]), *resampling.interval(values[1:]))
