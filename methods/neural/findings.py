"""`decoding=findings`: a report that states the findings which its model believes in.

Beam search writes the likeliest report, and that is a normal one even where the model thinks a
finding several times as likely as usual. The belief is read here from the decoder itself: from how
much likelier it finds a sentence that states the finding than one that denies it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, logsumexp

from methods.interface import Prediction
from methods.neural.calibration import Calibration
from methods.neural.decoder import Decoder
from methods.neural.network import Encoding
from methods.neural.phrasebook import FINDINGS, Phrasebook, stated_findings
from methods.neural.teacher_forcing import opening_likelihoods
from methods.wording import rewrite, sentences
from metrics.clinical.labels import LABELS

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Beliefs:
    """What a model makes of B studies."""

    scores: Floats
    """(B, findings, sources): log-odds from the decoder, and from a label head if there is one."""
    sentences: list[list[str]]
    """(B, findings): the sentence in which it would rather state each finding."""


def beliefs(decoder: Decoder, encoding: Encoding, phrasebook: Phrasebook) -> Beliefs:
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
    return Beliefs(np.stack(sources, 2), [list(row) for row in zip(*likeliest, strict=True)])


@dataclass(frozen=True)
class FindingsWriter:
    phrasebook: Phrasebook
    calibration: Calibration

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FindingsWriter":
        return cls(Phrasebook(**stored["phrasebook"]), Calibration(**stored["calibration"]))

    def edit(
        self, decoder: Decoder, encoding: Encoding, drafts: Sequence[Prediction], threshold: float
    ) -> list[Prediction]:
        """The drafts, edited to state just the findings whose probability reaches `threshold`."""
        believed = beliefs(decoder, encoding, self.phrasebook)
        drafted = stated_findings([draft.report for draft in drafts])
        table, edited = self.calibration.probabilities(believed.scores, drafted), []
        for draft, chances, wording in zip(drafts, table, believed.sentences, strict=True):
            wanted = {FINDINGS[i]: wording[i] for i in np.flatnonzero(chances >= threshold)}
            healthy = np.prod(1 - chances[:-1])  # the last is a device, which is no disease
            evidence = {"findings stated": list(wanted), "edited from": draft.report}
            edited.append(
                Prediction(
                    rewrite(draft.report, _in_the_drafts_words(draft.report, wanted)),
                    dict(zip(LABELS, [float(healthy), *chances.tolist()], strict=True)),
                    {**(draft.evidence or {}), **evidence},
                )
            )
        return edited


def _in_the_drafts_words(draft: str, wanted: dict[str, str]) -> dict[str, str]:
    """`wanted`, but with the draft's own sentence wherever that states nothing unwanted."""
    own, left = {}, dict(wanted)
    parts = sentences(draft)
    for sentence, stated in zip(parts, stated_findings(parts), strict=True):
        names = [FINDINGS[i] for i in np.flatnonzero(stated)]
        if names and all(name in left for name in names):
            own[names[0]] = sentence
            left = {name: text for name, text in left.items() if name not in names}
    return own | left
