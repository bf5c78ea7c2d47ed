"""`builtin:chexpert`: CheXpert's three stages, with surface scope rules in place of a parser.

Its labels never change: stored scores, drift baselines and training all depend on them.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from metrics.clinical.labelers.mentions import Item, Mention, find, sentences
from metrics.clinical.labelers.terms import OTHER, Cue
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels

_COLUMN = {label: column for column, label in enumerate((*LABELS, OTHER))}
# A report's mentions are gathered in one integer, with three bits for each label.
_BIT = {POSITIVE: 1, NEGATIVE: 2, UNCERTAIN: 4}
# Those bits → the label. Negative with uncertain is uncertain even beside a positive.
_VERDICT = np.array(
    [np.nan, POSITIVE, NEGATIVE, POSITIVE, UNCERTAIN, POSITIVE, UNCERTAIN, UNCERTAIN], np.float32
)
_DESCRIPTIONS = {Cue.NORMAL: NEGATIVE, Cue.STABLE: UNCERTAIN, Cue.LARGE: POSITIVE}


class RuleLabeler:
    name = "builtin-1"

    def label(self, reports: Sequence[str]) -> Labels:
        packed = np.zeros((len(reports), 1), np.int64)
        for row, report in enumerate(reports):
            bits = 0
            for sentence in sentences(report):
                bits |= _sentence_bits(sentence)
            packed[row] = bits
        seen = (packed >> 3 * np.arange(len(_COLUMN))) & 7
        labels = _VERDICT[seen[:, : len(LABELS)]]
        abnormal = np.delete(seen, _COLUMN["Support Devices"], axis=1) & ~_BIT[NEGATIVE]
        # A report without a word asserts nothing, not even that all is well.
        worded = np.array([any(map(str.isalpha, report)) for report in reports], dtype=bool)
        labels[worded & ~abnormal.any(1), 0] = POSITIVE
        return labels


@lru_cache(maxsize=1 << 16)
def _sentence_bits(sentence: str) -> int:
    bits = 0
    for label, value in classify(sentence):
        bits |= _BIT[value] << 3 * _COLUMN[label]
    return bits


def classify(sentence: str) -> list[tuple[str, float]]:
    """Stage 2: the label and value of every mention in one of `sentences(report)`."""
    clauses: list[list[tuple[int, Item]]] = [[]]
    for entry in find(sentence):
        if entry[1] is Cue.BREAK:
            clauses.append([])
        else:
            clauses[-1].append(entry)
    found = []
    for clause in clauses:
        for index, (_, item) in enumerate(clause):
            if isinstance(item, Mention):
                value = _structure(clause, index) if item.structure else _finding(clause, index)
                if value == POSITIVE and item.weak:
                    value = UNCERTAIN
                found += [(label, value) for label in item.labels]
                if item.heart_failure and value != NEGATIVE:
                    found.append(("Cardiomegaly", UNCERTAIN))
    return found


def _finding(clause: list[tuple[int, Item]], index: int) -> float:
    items = [item for _, item in clause]
    before, after = items[:index], items[index + 1 :]
    if Cue.UNEXCLUDED in before or (after and items[-1] is Cue.UNEXCLUDED):
        return UNCERTAIN
    if Cue.NO in before or Cue.GONE in after:
        return NEGATIVE
    # "X or Y" doubts both; an "or" further off joins something else, such as two places.
    position = clause[index][0]
    choice = any(item is Cue.OR and -3 <= at - position <= 2 for at, item in clause)
    return UNCERTAIN if choice or Cue.MAYBE in before or Cue.DOUBTED in after else POSITIVE


def _structure(clause: list[tuple[int, Item]], index: int) -> float:
    """The heart or mediastinum takes the description just before it, or else the next one."""
    position = clause[index][0]
    described = [
        (at - position, _DESCRIPTIONS[item])
        for at, item in clause
        if isinstance(item, Cue) and item in _DESCRIPTIONS
    ]
    value = _finding(clause, index)
    if value == NEGATIVE or not described:
        return value
    offset, value = min(described, key=lambda d: (not -3 <= d[0] < 0, d[0] < 0, abs(d[0])))
    if value != UNCERTAIN:
        return value
    # "Stable" says little: "stable enlargement" is enlarged, and "normal and stable" is normal.
    if (offset + 1, POSITIVE) in described:
        return POSITIVE
    return NEGATIVE if any(other == NEGATIVE for _, other in described) else UNCERTAIN
