"""The built-in labeler, whose rules aim at what a report means.

A report is cut into sentences (`layout`), and a sentence into tokens (`lexer`, `words`). Each
finding then takes its value from a field (`fields`) or from the cues around it (`scope`,
`structures`).
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from metrics.clinical.labelers.meaning import fields, scope, structures
from metrics.clinical.labelers.meaning.layout import sentences
from metrics.clinical.labelers.meaning.lexer import joined, tokenize
from metrics.clinical.labelers.meaning.tokens import CONGESTION, DEVICES, OTHER, Kind, Token
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels

_COLUMN = {label: column for column, label in enumerate((*LABELS, OTHER, CONGESTION))}
# A report's mentions are gathered in one integer, with three bits for each label.
_BIT = {NEGATIVE: 1, UNCERTAIN: 2, POSITIVE: 4}
# The highest bit decides: a left effusion is an effusion, whatever is said of the right.
_VERDICT = np.array([np.nan, NEGATIVE, *[UNCERTAIN] * 2, *[POSITIVE] * 4], np.float32)


class MeaningLabeler:
    name = "builtin-2"

    def label(self, reports: Sequence[str]) -> Labels:
        packed = np.array([_report_bits(report) for report in reports], np.int64)
        seen = (packed[:, None] >> 3 * np.arange(len(_COLUMN))) & 7
        edema = seen[:, _COLUMN["Edema"]]
        seen[:, _COLUMN["Edema"]] = np.where(edema, edema, seen[:, _COLUMN[CONGESTION]])
        labels = _VERDICT[seen[:, : len(LABELS)]]
        abnormal = (np.delete(seen, _COLUMN[DEVICES], axis=1) > _BIT[NEGATIVE]).any(1)
        # A report without a word asserts nothing, not even that all is well.
        worded = np.array([any(map(str.isalpha, report)) for report in reports], dtype=bool)
        labels[worded & ~abnormal, 0] = POSITIVE
        return labels


def _report_bits(report: str) -> int:
    bits = 0
    for sentence in sentences(report):
        bits |= _sentence_bits(sentence)
    return bits


@lru_cache(maxsize=1 << 16)
def _sentence_bits(sentence: str) -> int:
    return _token_bits(tokenize(sentence))


@lru_cache(maxsize=1 << 16)
def _token_bits(tokens: tuple[Token, ...]) -> int:
    """Cached as well, because sentences in different words often have the same tokens."""
    bits = 0
    if any(token.labels for token in tokens):
        for label, value in _mentions(tokens):
            bits |= _BIT[value] << 3 * _COLUMN[label]
    return bits


def _mentions(sentence: Sequence[Token]) -> Iterator[tuple[str, float]]:
    tokens, settled = fields.settle(joined(sentence))
    yield from ((label, answer) for token, answer in settled for label in token.labels)
    kinds = [token.kind for token in tokens]
    values = scope.forward_values(tokens, kinds)
    scope.apply_backward_cues(tokens, kinds, values)
    scope.doubt_alternatives(tokens, kinds, values)
    for index, value in values.items():
        labels = tokens[index].labels
        if kinds[index] is Kind.STRUCTURE:
            value = structures.size(kinds, index, value)
        if value is not None:
            yield from ((label, value) for label in labels)
