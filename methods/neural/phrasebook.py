"""The training sentences in which a model may state or deny each finding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methods.neural.teacher_forcing import Encoded
from methods.neural.vocabulary import BOUNDARY, Vocabulary
from methods.wording import STATEMENTS, sentences
from metrics.clinical.labelers.meaning import MeaningLabeler
from metrics.clinical.labels import LABELS, NEGATIVE, present

FINDINGS = LABELS[1:]
LABELER = MeaningLabeler
"""A change to its labels changes `decoding=findings`, whose version must then be raised."""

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


def stated_findings(reports: Sequence[str]) -> NDArray[np.bool_]:
    """(reports, findings)."""
    return present(LABELER().label(reports))[:, 1:]


@dataclass(frozen=True)
class Phrasebook:
    statements: dict[str, list[str]]
    denials: dict[str, str]
    tokens: dict[str, list[int]]
    """Of each of those sentences, with the start and the end."""

    @classmethod
    def of(cls, reports: Sequence[str], vocabulary: Vocabulary, length: int) -> "Phrasebook":
        """A finding's statements are the most frequent, then the shortest, that state it alone;
        if training has none, they are plain ones. Its denial is the most frequent one, or else the
        most frequent sentence that raises nothing."""
        plain = _plain_sentences(reports, vocabulary)
        labels = LABELER().label(plain)[:, 1:]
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


def _plain_sentences(reports: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    uses = Counter(sentence for report in reports for sentence in sentences(report))
    plain = [
        text
        for text in uses
        if len(words := text.split()) <= _LONGEST
        and all(word in vocabulary.spellings for word in words)
        and not _UNSEEN.search(text)
    ]
    return sorted(plain, key=lambda text: (-uses[text], len(text.split()), text))[:_READ]
