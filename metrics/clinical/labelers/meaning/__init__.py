"""The built-in labeler, whose rules aim at what a report means.

A report is cut into sentences (`layout`), and a sentence into tokens (`lexer`, `words`). Each
finding then takes its value from a field (`fields`) or from the cues around it (`scope`,
`structures`), as it is at the time of this image (`course`).
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metrics.clinical.labelers.meaning import course, fields, scope, structures
from metrics.clinical.labelers.meaning.layout import sentences
from metrics.clinical.labelers.meaning.lexer import joined, tokenize
from metrics.clinical.labelers.meaning.tokens import (
    CONGESTION,
    DEVICES,
    OTHER,
    PLAIN,
    REACH,
    VERBS,
    Kind,
    Role,
    Token,
)
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels
from metrics.clinical.recognition import not_reports

_RATIO = "Ratio"
# A sign stands for a finding where the report does not speak of the finding itself.
_SIGNS = {"Edema": CONGESTION, "Cardiomegaly": _RATIO}
_COLUMN = {label: column for column, label in enumerate((*LABELS, OTHER, CONGESTION, _RATIO))}
# A report's mentions are gathered in one integer, with three bits for each label.
_BIT = {NEGATIVE: 1, UNCERTAIN: 2, POSITIVE: 4}
# The highest bit decides: a left effusion is an effusion, whatever is said of the right.
_VERDICT = np.array([np.nan, NEGATIVE, *[UNCERTAIN] * 2, *[POSITIVE] * 4], np.float32)
# A sentence of these alone states its findings, and needs no rule.
_STATING = VERBS | {Kind.FINDING, Kind.THING, Kind.TIP, Kind.WORD, Kind.DETAIL, Kind.GRADE}
_STATING |= {Kind.STILL, Kind.SEEN, Kind.LINK, Kind.THE, Kind.OF, Kind.AT, Kind.WITH, Kind.AND}
_STATING |= {Kind.COMMA, Kind.BREAK, Kind.CHANGE, Kind.GROWN, Kind.LARGE}
_TIMELESS = {Role.NONE, Role.THERE, Role.OLD, Role.LASTS, Role.AGAIN}


class _Reading(NamedTuple):
    tokens: tuple[Token, ...] = ()
    bits: int = 0
    continues: bool = False
    """Whether the sentence is to be read as a further clause of the one before it."""


class MeaningLabeler:
    name = "builtin-3"

    def label(self, reports: Sequence[str]) -> Labels:
        packed = np.array([_report_bits(report) for report in reports], np.int64)
        seen = (packed[:, None] >> 3 * np.arange(len(_COLUMN))) & 7
        for finding, sign in _SIGNS.items():
            named = seen[:, _COLUMN[finding]]
            seen[:, _COLUMN[finding]] = np.where(named, named, seen[:, _COLUMN[sign]])
        labels = _VERDICT[seen[:, : len(LABELS)]]
        others = np.delete(seen, [_COLUMN[DEVICES], _COLUMN[_RATIO]], axis=1)
        labels[(others <= _BIT[NEGATIVE]).all(1), 0] = POSITIVE
        # A text that is no report asserts nothing, not even that all is well.
        silent = np.flatnonzero(packed == 0).tolist()
        for place in not_reports([reports[row] for row in silent], english=True):
            labels[silent[place], 0] = np.nan
        return labels


def _report_bits(report: str) -> int:
    texts, ratios = sentences(report)
    bits = 0
    for is_high in ratios:
        bits |= _BIT[POSITIVE if is_high else NEGATIVE] << 3 * _COLUMN[_RATIO]
    last = _Reading()
    for reading in map(_read, texts):
        if (
            reading.continues
            and len(last.tokens) < REACH
            and PLAIN[Kind.COLON] not in last.tokens + reading.tokens
        ):
            last = _read_tokens((*last.tokens, PLAIN[Kind.BREAK], *reading.tokens))
        elif reading.tokens:
            bits |= last.bits
            last = reading
    return bits | last.bits


@lru_cache(maxsize=1 << 16)
def _read(sentence: str) -> _Reading:
    return _read_tokens(tokenize(sentence))


@lru_cache(maxsize=1 << 16)
def _read_tokens(tokens: tuple[Token, ...]) -> _Reading:
    """Cached as well, because sentences in different words often have the same tokens."""
    bits = 0
    if any(token.labels for token in tokens):
        for token, value in mentions(tokens):
            for label in token.labels:
                bits |= _BIT[value] << 3 * _COLUMN[label]
    return _Reading(tokens, bits, course.continues(tokens))


def mentions(sentence: Sequence[Token]) -> Iterator[tuple[Token, float]]:
    """Each finding of which a sentence says whether it is in this image, and what it says."""
    if all(token.kind in _STATING and token.role in _TIMELESS for token in sentence):
        yield from ((token, POSITIVE) for token in sentence if token.labels)
        return
    tokens, settled = fields.settle(joined(sentence))
    yield from settled
    kinds = [token.kind for token in tokens]
    values, said = scope.forward_values(tokens, kinds)
    scope.apply_backward_cues(tokens, kinds, values)
    if Kind.OR in kinds:
        scope.doubt_alternatives(tokens, kinds, values)
    course.revise(tokens, kinds, values, said)
    for index, value in values.items():
        if kinds[index] is Kind.STRUCTURE:
            value = structures.size(kinds, index, value)
        if value is not None:
            yield tokens[index], value
