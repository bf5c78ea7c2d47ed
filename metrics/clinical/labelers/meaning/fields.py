"""Forms and lists: in "Pneumothorax: none", the heading is a finding that its value settles."""

from collections.abc import Sequence

from metrics.clinical.labelers.meaning.tokens import (
    KINDS,
    PLAIN,
    REACH,
    VERBS,
    Kind,
    Role,
    Token,
    following,
    preceding,
)
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

_ANSWERS: dict[Kind, float | None] = {
    **dict.fromkeys((Kind.NO, Kind.WITHOUT, Kind.DENIED, Kind.ABSENT, Kind.EXCLUDED), NEGATIVE),
    **dict.fromkeys((Kind.RESOLVED, Kind.RESOLUTION, Kind.REMOVED, Kind.REMOVAL), NEGATIVE),
    **dict.fromkeys((Kind.NORMAL, Kind.FINE, Kind.NOT), NEGATIVE),
    **dict.fromkeys((Kind.MAYBE, Kind.HINT, Kind.DOUBTED, Kind.UNEXCLUDED), UNCERTAIN),
    **dict.fromkeys((Kind.UNASSESSED, Kind.BORDERLINE), UNCERTAIN),
    **dict.fromkeys((Kind.SEEN, Kind.STILL, Kind.GRADE, Kind.DETAIL, Kind.GROWN), POSITIVE),
    **dict.fromkeys((Kind.LARGE, Kind.FINDING), POSITIVE),
    Kind.MISSABLE: None,
}
_IN_HEADING = {Kind.FINDING, Kind.STRUCTURE, Kind.THING, Kind.WORD, Kind.AND, Kind.OR, Kind.DETAIL}
_IN_HEADING |= {Kind.COMMA, Kind.OF, Kind.EVIDENCE, Kind.THE, Kind.AT, Kind.LARGE}
_LEAD_INS = {Kind.NO, Kind.WITHOUT, Kind.MAYBE, Kind.HINT, Kind.UNEXCLUDED, Kind.LINK}
_IN_VALUE = KINDS - {Kind.COLON}


def settle(tokens: Sequence[Token]) -> tuple[list[Token], list[tuple[Token, float]]]:
    """The tokens without their colons and headings, and the value of each heading's findings."""
    if PLAIN[Kind.COLON] not in tokens:
        return list(tokens), []
    kinds = [token.kind for token in tokens]
    rest, settled = list(tokens), []
    for index, kind in enumerate(kinds):
        if kind is not Kind.COLON:
            continue
        start = preceding(kinds, index, _IN_HEADING)
        if kinds[start] is Kind.COLON:
            start = max(start, index - 2)  # the words before it are the last heading's value
        heading = [at for at in range(start + 1, index) if kinds[at] is Kind.FINDING]
        if kinds[start] in _LEAD_INS and not heading:
            rest[index] = PLAIN[Kind.WORD]
        elif kinds[start] in (Kind.DENIED, Kind.ABSENT) and not heading:
            rest[index] = PLAIN[Kind.NO]
        elif not heading and Kind.STRUCTURE in kinds[start + 1 : index]:
            rest[index] = PLAIN[Kind.IS]
        else:
            rest[index] = PLAIN[Kind.BREAK]
        if kinds[start] in VERBS | _LEAD_INS and kinds[start - 1] is not Kind.COLON:
            continue  # a sentence, and no heading
        value = tokens[index + 1 : min(following(kinds, index, _IN_VALUE), index + REACH)]
        for at in heading:
            rest[at] = PLAIN[Kind.THING]
            if (answer := _answer(tokens[at], value)) is not None:
                settled.append((tokens[at], answer))
    return rest, settled


def _answer(finding: Token, value: Sequence[Token]) -> float | None:
    """None where the value is empty, or speaks for itself as in "Tubes: the drain is removed"."""
    if not value or any(token.labels == finding.labels for token in value):
        return None
    if any(token.role is Role.BACK and token.kind is Kind.SEEN for token in value[1:]):
        return POSITIVE  # resolved in May, and now recurred
    answers = [token.kind for token in value if token.kind in _ANSWERS]
    if answers and answers[0] is Kind.DETAIL and answers[-1] in (Kind.FINE, Kind.NORMAL):
        return NEGATIVE  # the left angle is sharp
    return _ANSWERS[answers[0]] if answers else POSITIVE
