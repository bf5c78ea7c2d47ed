"""What a score is worth: the best that one report, given to every study, achieves."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metrics.clinical.efficacy import FINDINGS_F1, clinical
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labels
from metrics.core.estimate import Estimate
from metrics.core.metric import Statistic
from metrics.core.resampling import bootstrap
from metrics.core.scores import Score, Scores
from metrics.scorer import Scorer
from metrics.text.metrics import rouge_l
from metrics.text.ngrams import bleu, cider, constant_overlaps

CANDIDATES = 60
"""How many of the most frequent reports are tried."""
_JUDGES = 300  # the most references on which they are tried
_TEXT_SCORES = ("bleu_4", "rouge_l", "cider")
# One sentence for each label but No Finding, in the tokenised form that every run writes.
FINDING_SENTENCES = (
    "the mediastinum is widened .",
    "there is cardiomegaly .",
    "there is a lung nodule .",
    "there is a lung opacity .",
    "there is pulmonary edema .",
    "there is consolidation .",
    "there is pneumonia .",
    "there is atelectasis .",
    "there is a pneumothorax .",
    "there is a pleural effusion .",
    "there is pleural thickening .",
    "there is a rib fracture .",
    "there is a catheter .",
)


@dataclass(frozen=True)
class Constant:
    """The best constant report for one score, and a system's gain over it."""

    report: str
    value: float
    gain: Score
    """The system's score minus `value`, with the paired 95% interval."""


def findings_report(f1: Callable[[str], float]) -> str:
    """The list of findings that has the best `f1` when every study is given it.

    The best list always holds the most common findings, so only its length has to be searched.
    """
    ranked = sorted(FINDING_SENTENCES, key=f1, reverse=True)
    return max((" ".join(ranked[: count + 1]) for count in range(len(ranked))), key=f1)


def best_constants(
    scorer: Scorer,
    scores: Scores,
    training: Sequence[str] | None = None,
    validation: Sequence[str] | None = None,
) -> dict[str, Constant]:
    """For those of findings F1, BLEU-4, ROUGE-L and CIDEr that a system's `scores` have.

    The constants are `training` reports, chosen on `validation` reports. Without those they are
    drawn from the scorer's references and chosen on them, which can only flatter the constants.
    """
    known = {name for name, score in scores.metrics.items() if score.value is not None}
    chosen: dict[str, tuple[str, Statistic]] = {}
    if FINDINGS_F1 in known and "ce" in scorer.families:
        chosen[FINDINGS_F1] = _best_findings(scorer, validation)
    if names := [name for name in _TEXT_SCORES if name in known]:
        chosen |= _best_texts(scorer, names, training or scorer.raw, validation or scorer.raw)
    resamples = max(map(len, scores.replicates.values()), default=0)
    replicates = bootstrap([each for _, each in chosen.values()], scorer.studies, resamples)
    constants = {}
    for name, (report, statistic) in chosen.items():
        ours = Estimate(scores[name].value or 0.0, scores.replicates.get(name), scorer.units)
        constant = Estimate(statistic.values()[name], replicates.get(name), scorer.units)
        gain = ours.minus(constant)
        constants[name] = Constant(report, constant.value, Score(gain.value, *gain.interval()))
    return constants


def _best_findings(scorer: Scorer, validation: Sequence[str] | None) -> tuple[str, Statistic]:
    """Another labeler may be slow, or know only the reports that are scored. It is not needed to
    read the constant's plain sentences, nor to learn which findings are common."""
    labeler = scorer.labeler if scorer.labeler.name.startswith("builtin-") else load_labeler()
    covered = list(scorer.findings())

    def statistic(report: str, true: Labels) -> Statistic:
        said = np.repeat(labeler.label([report]), len(true), axis=0)
        return clinical(said, true, scorer.uncertain, covered)

    judges = scorer.labels if validation is None else labeler.label(validation)
    report = findings_report(
        lambda each: np.nan_to_num(statistic(each, judges).values()[FINDINGS_F1])
    )
    return report, statistic(report, scorer.labels)


def _best_texts(
    scorer: Scorer, names: Sequence[str], training: Sequence[str], validation: Sequence[str]
) -> dict[str, tuple[str, Statistic]]:
    protocol = scorer.protocol
    cleaned = protocol.rules.tokenise(training)
    frequent = [training[cleaned.index(t)] for t, _ in Counter(cleaned).most_common(CANDIDATES)]
    tokens = protocol.predictions(frequent)
    judges = protocol.references(validation[:: -(-len(validation) // _JUDGES)])
    best = {}
    for name, tried in _text_statistics(dict.fromkeys(names, tokens), judges).items():
        best[name] = int(np.argmax([statistic.values()[name] for statistic in tried]))
    found = _text_statistics({name: [tokens[best[name]]] for name in names}, scorer.references)
    return {name: (frequent[best[name]], found[name][0]) for name in names}


def _text_statistics(
    reports: Mapping[str, Sequence[str]], references: Sequence[str]
) -> dict[str, list[Statistic]]:
    """For each score, the statistic of each of its reports as the prediction for every study."""
    counted = sorted({text for name in reports.keys() - {"rouge_l"} for text in reports[name]})
    overlaps = dict(zip(counted, constant_overlaps(counted, references), strict=True))

    def statistic(name: str, text: str) -> Statistic:
        if name == "rouge_l":
            return rouge_l([text] * len(references), references)
        return cider(overlaps[text]) if name == "cider" else bleu(overlaps[text])

    return {name: [statistic(name, text) for text in texts] for name, texts in reports.items()}
