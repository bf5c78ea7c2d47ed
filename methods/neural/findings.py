"""`decoding=findings`: a report that states the findings which its model believes in.

Beam search writes the likeliest report, and that is a normal one even where the model thinks a
finding several times as likely as usual. The belief is read here from the decoder itself: from how
much likelier it finds a sentence that states the finding than one that denies it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp

from methods.interface import Prediction, Task
from methods.neural.decoder import Decoder, Encoded, opening_likelihoods
from methods.neural.network import Encoding
from methods.neural.vocabulary import BOUNDARY, Vocabulary
from methods.wording import STATEMENTS, rewrite, sentences
from metrics.base.storage import digest
from metrics.clinical.labelers.meaning import MeaningLabeler
from metrics.clinical.labelers.rules import RuleLabeler
from metrics.clinical.labels import LABELS, NEGATIVE, Labeler, present

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
FINDINGS = LABELS[1:]
_READERS: dict[str, type[Labeler]] = {"builtin": MeaningLabeler, "builtin:chexpert": RuleLabeler}

_OPTIONS = 4
_LONGEST = 12
_READ = 20_000
_NORMAL = "no acute findings ."
# No image can tell a model a measurement, a history, or what an anonymiser took out.
_UNSEEN = re.compile(
    r"\d|xxxx|___|\b(stable|unchanged|again|prior|previous\w*|interval|persist\w*|new|known|"
    r"redemonstrat\w*|remain\w*|continue\w*|improv\w*|worse\w*|increasing|decreasing|developing|"
    r"resolv\w*|compar\w*|also|additional\w*|otherwise|this|these)\b"
)


@dataclass(frozen=True)
class Reader:
    """Says which findings a draft states. A saved model must read its drafts the same way under
    any later default labeler, so this is rules that never change, corrected for each training
    sentence that the task's labeler reads otherwise."""

    labeler: str
    corrections: dict[str, list[int]]
    """By a sentence's digest, the numbers of the findings that it states."""

    @classmethod
    def of(cls, task: Task) -> "Reader":
        uses = Counter(sentence for report in task.reports for sentence in sentences(report))
        texts = [text for text, _ in uses.most_common(_READ)]
        fixed, right = (present(each.label(texts))[:, 1:] for each in (RuleLabeler(), task.labeler))
        wrong = np.flatnonzero((fixed != right).any(1))
        corrections = {_name(texts[row]): np.flatnonzero(right[row]).tolist() for row in wrong}
        return cls("builtin:chexpert", corrections)

    def stated(self, reports: Sequence[str]) -> Mask:
        """(reports, findings)."""
        corrected, rest = np.zeros((len(reports), len(FINDINGS)), bool), list(reports)
        for row, parts in enumerate(map(sentences, reports)):
            if known := [text for text in parts if _name(text) in self.corrections]:
                corrected[row, [i for text in known for i in self.corrections[_name(text)]]] = True
                rest[row] = " ".join(text for text in parts if text not in known)
        return corrected | present(_READERS[self.labeler]().label(rest))[:, 1:]


def _name(sentence: str) -> str:
    return digest(sentence)[:12]


@dataclass(frozen=True)
class Phrasebook:
    """The training sentences in which a model may state or deny each finding."""

    statements: dict[str, list[str]]
    denials: dict[str, str]
    tokens: dict[str, list[int]]
    """Of each of those sentences, with the start and the end."""

    @classmethod
    def of(
        cls, reports: Sequence[str], vocabulary: Vocabulary, length: int, labeler: Labeler
    ) -> "Phrasebook":
        """A finding's statements are the most frequent, then the shortest, that state it alone;
        if training has none, they are plain ones. Its denial is the most frequent one, or else the
        most frequent sentence that raises nothing."""
        plain = plain_sentences(reports, vocabulary)
        labels = labeler.label(plain)[:, 1:]
        raised = present(labels, uncertain=1).sum(1)
        normal = [text for text, count in zip(plain, raised, strict=True) if not count]
        statements, denials = {}, {}
        for name, column in zip(FINDINGS, labels.T, strict=True):
            stating = [plain[i] for i in np.flatnonzero(present(column) & (raised == 1))]
            denying = [plain[i] for i in np.flatnonzero((column == NEGATIVE) & (raised == 0))]
            statements[name] = stating[:_OPTIONS] or list(STATEMENTS[name])
            denials[name] = (denying or normal or [_NORMAL])[0]
        texts = [*(text for own in statements.values() for text in own), *denials.values()]
        rows = zip(texts, *vocabulary.encode(texts, length), strict=True)
        return cls(statements, denials, {text: ids[:size].tolist() for text, ids, size in rows})

    def encoded(self) -> Encoded:
        lengths = np.array([len(ids) for ids in self.tokens.values()])
        table = np.full((len(lengths), lengths.max()), BOUNDARY)
        for row, ids in zip(table, self.tokens.values(), strict=True):
            row[: len(ids)] = ids
        return table, lengths


def plain_sentences(reports: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    uses = Counter(sentence for report in reports for sentence in sentences(report))
    plain = [
        text
        for text in uses
        if len(words := text.split()) <= _LONGEST
        and all(word in vocabulary.spellings for word in words)
        and not _UNSEEN.search(text)
    ]
    return sorted(plain, key=lambda text: (-uses[text], len(text.split()), text))[:_READ]


@dataclass(frozen=True)
class Calibration:
    """A finding's log-odds are its training log-odds, plus a weighted sum of its standardised
    scores, plus a bonus if the beam's draft states it. All findings share the weights, since
    validation has one or two cases of most.
    """

    offsets: list[float]
    """(findings,)"""
    weights: list[list[float]]
    """(findings, sources), for the scores as they come."""
    threshold: float
    bonus: float

    @classmethod
    def fit(cls, scores: Floats, drafted: Mask, truth: Mask, training: Mask) -> "Calibration":
        """`scores` (studies, findings, sources), `drafted` and `truth` are validation's;
        `training` is the training split's labels."""
        prior = logit((training.sum(0) + 0.5) / (len(training) + 1))
        mean, deviation = scores.mean(0), scores.std(0) + 1e-6
        standard = (scores - mean) / deviation

        def cost(values: Floats) -> float:
            odds = prior + values[0] + values[1] * drafted + standard @ values[2:]
            return float((np.logaddexp(0, odds) - truth * odds).sum() + values @ values / 2)

        # A score that runs backwards on validation is noise, and is ignored.
        bounds = [(None, None), *[(0, None)] * (1 + scores.shape[2])]
        bias, bonus, *shared = minimize(cost, np.zeros(len(bounds)), bounds=bounds).x
        weights = np.array(shared) / deviation
        offsets = prior + bias - (weights * mean).sum(1)
        chances = expit(offsets + (scores * weights).sum(2) + bonus * drafted)
        return cls(offsets.tolist(), weights.tolist(), best_threshold(chances), float(bonus))

    def probabilities(self, scores: Floats, drafted: Mask) -> Floats:
        odds = np.array(self.offsets) + (scores * np.array(self.weights)).sum(2)
        return expit(odds + self.bonus * drafted)


def best_threshold(chances: Floats) -> float:
    """The one of highest micro F1 if these probabilities are right. The F1 that validation
    happens to give is so jagged that its peak says little about any other studies."""
    ranked = np.sort(chances, axis=None)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return float(ranked[expected.argmax()])


def beliefs(
    decoder: Decoder, encoding: Encoding, phrasebook: Phrasebook
) -> tuple[Floats, list[tuple[str, ...]]]:
    """Log-odds (B, findings, sources) from the decoder, and from a label head if there is one; and
    the sentence (B, findings) in which the model would rather state each finding."""
    texts = list(phrasebook.tokens)
    table = opening_likelihoods(decoder, encoding.memory, phrasebook.encoded())
    odds, likeliest = [], []
    for name in FINDINGS:
        options = phrasebook.statements[name]
        stated = table[:, [texts.index(text) for text in options]]
        denied = table[:, texts.index(phrasebook.denials[name])]
        odds.append(logsumexp(stated, axis=1) - denied)
        likeliest.append([options[i] for i in stated.argmax(1)])
    sources = [np.stack(odds, 1)]
    if encoding.probabilities is not None:
        chances = encoding.probabilities[:, 1:].cpu().double().numpy()
        sources.append(logit(chances.clip(1e-6, 1 - 1e-6)))
    return np.stack(sources, 2), list(zip(*likeliest, strict=True))


@dataclass(frozen=True)
class FindingsWriter:
    phrasebook: Phrasebook
    calibration: Calibration
    reader: Reader

    def edit(
        self, decoder: Decoder, encoding: Encoding, drafts: Sequence[Prediction], threshold: float
    ) -> list[Prediction]:
        """The drafts, edited to state just the findings whose probability reaches `threshold`."""
        scores, wordings = beliefs(decoder, encoding, self.phrasebook)
        drafted = self.reader.stated([draft.report for draft in drafts])
        table, edited = self.calibration.probabilities(scores, drafted), []
        for draft, chances, wording in zip(drafts, table, wordings, strict=True):
            wanted = {FINDINGS[i]: wording[i] for i in np.flatnonzero(chances >= threshold)}
            healthy = np.prod(1 - chances[:-1])  # the last is a device, which is no disease
            evidence = {"findings stated": list(wanted), "edited from": draft.report}
            edited.append(
                Prediction(
                    rewrite(draft.report, _in_the_drafts_words(draft.report, wanted, self.reader)),
                    dict(zip(LABELS, [float(healthy), *chances.tolist()], strict=True)),
                    {**(draft.evidence or {}), **evidence},
                )
            )
        return edited


def _in_the_drafts_words(draft: str, wanted: dict[str, str], reader: Reader) -> dict[str, str]:
    """`wanted`, but with the draft's own sentence wherever that states nothing unwanted."""
    own, left = {}, dict(wanted)
    parts = sentences(draft)
    for sentence, stated in zip(parts, reader.stated(parts), strict=True):
        names = [FINDINGS[i] for i in np.flatnonzero(stated)]
        if names and all(name in left for name in names):
            own[names[0]] = sentence
            left = {name: text for name, text in left.items() if name not in names}
    return own | left
