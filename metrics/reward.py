"""The metrics as a reward for each pair, to train against."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

import numpy as np

from metrics import registry
from metrics.base.errors import InputError, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler
from metrics.clinical.recognition import in_english, not_reports
from metrics.core.metric import Floats, Pairs, Side, Statistic
from metrics.core.prose import Tokenised
from metrics.text.protocols import Protocol


def make_reward(
    metrics: str | Iterable[registry.MetricSpec],
    weights: Mapping[str, float] | None = None,
    *,
    corpus: Sequence[str] | None = None,
    restore_prose: bool = False,
    protocol: str = "r2gen-full",
    dataset: str | None = None,
    labeler: str | Labeler = "builtin",
    uncertain: int = 0,
    pooled: bool = False,
) -> Callable[[Sequence[str], Sequence[str]], Floats]:
    """A function `reward(predictions, references)` that returns an array with a number for each
    pair. It keeps its models between calls, and a pair's reward does not depend on its batch.
    A text that is no report, such as a refusal or `the the the .`, earns at most 0 from each score.

    metrics: what `--metrics` takes. One whose weights cannot be had raises `Unavailable`.
    weights: the scores to add up, as in `{"cider": 1, "bertscore_f1": 2}`. It may be left out if
        there is one headline score. A score of which less is better counts with a minus sign.
    corpus: the training reports, for the document frequencies of CIDEr and of BERTScore's idf.
    restore_prose: for a model that writes `the lungs are clear .`
    pooled: a pair earns what it adds to the score of all the pairs in the call, so its reward does
        depend on them. That changes nothing for a mean such as CIDEr. But one pair's finding score
        or F1 is highest for saying little, and this reward is not.
    The other arguments are those of `Scorer`.
    """
    entries, factors = reward_entries(metrics, weights)
    if uncertain not in (0, 1):
        raise InputError(f"uncertain labels count as 0 or 1, not {uncertain!r}")
    documents = None if corpus is None else _checked(corpus, "corpus")
    rules = Protocol(protocol, dataset, documents)
    for place, entry in enumerate(entries):
        if entry.name == "cider" or getattr(entry.metric.config, "idf", False):
            if documents is None or len(set(documents)) < 2:
                raise InputError(f"{entry.name} needs corpus=, the training reports, as a reward")
            if entry.name == "cider":
                from metrics.text.similarity import CorpusCider  # it imports scipy

                entries[place] = registry.Entry("cider", CorpusCider(rules.references(documents)))
        entry.metric.check()
    reader = load_labeler(labeler) if isinstance(labeler, str) else labeler

    def reward(predictions: Sequence[str], references: Sequence[str]) -> Floats:
        said, true = _checked(predictions, "predictions"), _checked(references, "references")
        if len(said) != len(true):
            raise InputError(f"there are {len(said)} predictions for {len(true)} references")
        total = np.zeros(len(said))
        if not said:
            return total
        said = Tokenised(said) if restore_prose else said
        pairs = Pairs(
            Side(said, rules.predictions(said), lambda: reader.label(said)),
            Side(true, rules.references(true), lambda: reader.label(true)),
            [str(row + 1) for row in range(len(said))],
            uncertain,
            labeler=reader.name,
            corpus=documents,
            recurs=False,
        )
        # Only an English reference shows that the words of its prediction can be judged.
        is_report = [not not_reports([a], in_english([b])) for a, b in zip(said, true, strict=True)]
        for entry in entries:
            statistic = entry.statistic(pairs)
            each = _shares(statistic) if pooled and len(said) > 1 else _alone(statistic, factors)
            for name, values in each.items():
                if name in factors:
                    earned = factors[name] * values
                    total += np.where(is_report, earned, np.minimum(earned, 0))
        return total

    return reward


def parse_weights(text: str) -> dict[str, float]:
    """A sum of scores, as `weights`.

    >>> parse_weights("cider + 0.5*finding_score")
    {'cider': 1.0, 'finding_score': 0.5}
    """
    terms = [re.fullmatch(r"\s*(?:(\d*\.?\d+)\s*\*)?\s*(\w+)\s*", t) for t in text.split("+")]
    weights = {term[2]: float(term[1] or 1) for term in terms if term}
    if len(weights) < len(terms) or not any(weights.values()):
        raise InputError(
            f"a reward is a sum of different scores, as in cider+2*finding_score; not {text!r}"
        )
    return weights


def reward_entries(
    metrics: str | Iterable[registry.MetricSpec], weights: Mapping[str, float] | None
) -> tuple[list[registry.Entry], dict[str, float]]:
    """The metrics that a reward computes, and the signed weight of each of its scores."""
    entries = registry.find_all(metrics)
    factors = _factors(entries, weights)
    return [e for e in entries if any(each.name in factors for each in e.metric.outputs)], factors


def _shares(statistic: Statistic) -> dict[str, Floats]:
    """The jackknife's pseudo-values, n × score − (n − 1) × the score without that pair, whose mean
    is about the score. A pair without which the score is undefined makes no difference to it."""
    count, total = len(statistic.rows), statistic.rows.sum(0)
    whole, without = statistic.finish(total), statistic.finish(total - statistic.rows)
    return {
        name: np.nan_to_num(score) + (count - 1) * np.nan_to_num(score - without[name])
        for name, score in whole.items()
    }


def _alone(statistic: Statistic, names: Container[str]) -> dict[str, Floats]:
    each = statistic.finish(statistic.rows)
    return {name: _defined(name, values) for name, values in each.items() if name in names}


def _defined(name: str, values: Floats) -> Floats:
    """A pair with no label to find and none claimed has no F1 in a table, but it is right."""
    if re.search(r"_(precision|recall|f1)_(macro|micro|example)$|^f1chexbert_", name):
        return np.nan_to_num(values, nan=1.0)
    if not np.isfinite(values).all():
        raise InputError(f"{name} is undefined for a single pair; choose another")
    return values


def _factors(
    entries: Sequence[registry.Entry], weights: Mapping[str, float] | None
) -> dict[str, float]:
    outputs = {output.name: output for entry in entries for output in entry.metric.outputs}
    if not weights:
        weights = {name: 1 for name, output in outputs.items() if output.headline}
        if len(weights) != 1:
            raise InputError(f"say which scores make the reward, as in weights={weights}")
    for name in weights:
        if name not in outputs:
            raise unknown("score", name, outputs)
        if name in registry.RANKED_AS:
            raise InputError(f"{name} has a pole at 0; use {registry.RANKED_AS[name]}")
    return {name: w if outputs[name].higher_is_better else -w for name, w in weights.items()}


def _checked(reports: Sequence[str], kind: str) -> list[str]:
    texts = list(reports)
    if isinstance(reports, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"the {kind} must be a list of strings")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise InputError(f"a report in the {kind} is over the {MAX_CHARACTERS:,} character limit")
    return texts
