"""What a score is worth: the best that one report, given to every study, achieves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from metrics.clinical.efficacy import FINDINGS_F1, clinical
from metrics.clinical.errors import FINDING_SCORE, finding_errors
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labels
from metrics.core.estimate import Estimate
from metrics.core.metric import Statistic
from metrics.core.resampling import bootstrap
from metrics.core.scores import Score, Scores
from metrics.scorer import Scorer
from metrics.text.ngrams import bleu, cider, constant_overlaps, rouge

CANDIDATES = 60
"""How many of the most frequent reports are tried."""
_JUDGES = 300  # the most references on which they are tried
_CLAIMS, _CLAIM_JUDGES = 10, 600  # the same for the findings that the finding score is given
_NORMAL = "no acute abnormality ."
_TEXT_SCORES = {"bleu_4": bleu, "rouge_l": rouge, "cider": cider}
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
    """The best constant report for one score, and a system's lead over it."""

    report: str
    value: float
    lead: Score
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
    """For those of the finding score, findings F1, BLEU-4, ROUGE-L and CIDEr that `scores` have.

    The constants are `training` reports, chosen on `validation` reports. Without those they are
    drawn from the scorer's references and chosen on them, which can only flatter the constants.
    """
    known = {name for name, score in scores.metrics.items() if score.value is not None}
    chosen: dict[str, tuple[str, Statistic]] = {}
    if FINDING_SCORE in known and "finding_errors" in scorer.families:
        report = best_claims(validation or scorer.raw)
        chosen[FINDING_SCORE] = report, finding_errors([report] * len(scorer.raw), scorer.raw)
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
        lead = ours.minus(constant)
        constants[name] = Constant(report, constant.value, Score(lead.value, *lead.interval()))
    return constants


def best_claims(references: Sequence[str]) -> str:
    """Starting from a normal report, each common finding is added if it raises the score, in the
    wording of the references that raises it most."""
    from metrics.clinical.errors.claims import read_claims  # it loads the extractor

    judges = references[:: -(-len(references) // _CLAIM_JUDGES)]
    weights: dict[str, float] = defaultdict(float)
    wordings: dict[str, Counter[str]] = defaultdict(Counter)
    for claim in (claim for text in judges for claim in read_claims(text).findings):
        weights[claim.name] += claim.weight
        first = claim.mentions[0]
        words = first.severity, first.side, *first.zones[:1], claim.name
        wordings[claim.name][" ".join(filter(None, words))] += 1

    @cache
    def score(report: str) -> float:
        return finding_errors([report] * len(judges), judges).values()[FINDING_SCORE]

    best = _NORMAL
    for name in sorted(weights, key=weights.__getitem__, reverse=True)[:_CLAIMS]:
        tried = [name, *(words for words, _ in wordings[name].most_common(2))]
        longer = (f"{best.removeprefix(_NORMAL)} there is {words} .".strip() for words in tried)
        best = max(best, *longer, key=score)
    return best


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
    tried = constant_overlaps(tokens, judges)
    best = {n: int(np.argmax([_TEXT_SCORES[n](each).values()[n] for each in tried])) for n in names}
    rows = sorted(set(best.values()))
    overlaps = constant_overlaps([tokens[row] for row in rows], scorer.references)
    found = dict(zip(rows, overlaps, strict=True))
    return {n: (frequent[best[n]], _TEXT_SCORES[n](found[best[n]])) for n in names}
