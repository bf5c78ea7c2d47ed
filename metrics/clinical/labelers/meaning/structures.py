"""The heart and the mediastinum are findings only where the report describes them as large."""

from collections.abc import Sequence

from metrics.clinical.labelers.meaning.tokens import (
    MODIFIERS,
    NOUNS,
    REACH,
    SEPARATORS,
    VERBS,
    Kind,
    following,
    preceding,
)
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

_SIZES = {
    Kind.NORMAL: NEGATIVE,
    Kind.LARGE: POSITIVE,
    Kind.GROWN: POSITIVE,
    Kind.BORDERLINE: UNCERTAIN,
    Kind.UNASSESSED: UNCERTAIN,
}
_BETWEEN = (Kind.WORD, Kind.THE, Kind.OF, Kind.STILL, Kind.GRADE, Kind.DETAIL)


def size(kinds: Sequence[Kind], index: int, said: float | None) -> float | None:
    """The value of the structure at `index`, given what cues such as "no" have `said` of it."""
    value = _before(kinds, index)
    if value is None and kinds[preceding(kinds, index, _BETWEEN)] is not Kind.AT:
        value = _after(kinds, index)
    if value is None or said is None:
        return None
    return said if value == POSITIVE else value


def _before(kinds: Sequence[Kind], index: int) -> float | None:
    """ "Enlargement of the heart"; also "normal heart and mediastinum", where no verb follows."""
    at = preceding(kinds, index, _BETWEEN)
    if kinds[at] in (Kind.AND, Kind.COMMA, Kind.OR, Kind.STRUCTURE):
        if _after(kinds, index) is not None:
            return None
        at = preceding(kinds, index, (*_BETWEEN, Kind.AND, Kind.COMMA, Kind.OR, *NOUNS))
        if kinds[following(kinds, at, _BETWEEN)] not in NOUNS or Kind.STILL in kinds[at:index]:
            return None
        if (
            kinds[at] is not Kind.NORMAL
            and kinds[following(kinds, at, _BETWEEN)] is not kinds[index]
        ):
            return None
    # In text with no punctuation, the description may belong to the noun before it.
    owner = kinds[preceding(kinds, at, (Kind.GRADE, Kind.AT))] if at else None
    if owner in NOUNS | VERBS and _after(kinds, index) is not None:
        return None
    return _SIZES.get(kinds[at])


def _after(kinds: Sequence[Kind], index: int) -> float | None:
    """The first size in the predicate, which may be shared: "the heart and hila are normal"."""
    spoken = doubted = False
    for at in range(index + 1, min(index + REACH, len(kinds))):
        kind = kinds[at]
        if kind is Kind.UNASSESSED and kinds[at + 1] is Kind.BREAK and at + 2 < len(kinds):
            spoken = True  # difficult to assess, but appears enlarged
        elif kind in _SIZES:
            attached = kinds[following(kinds, at, MODIFIERS | {Kind.OF})] in NOUNS
            joint = kinds[preceding(kinds, at, MODIFIERS)]
            if attached and (joint in SEPARATORS or (joint is Kind.AT and kind is not Kind.NORMAL)):
                return None  # with a large effusion
            other = kinds[following(kinds, at + 1, (Kind.GRADE,))] if at + 2 < len(kinds) else None
            if kinds[at + 1] in (Kind.OR, Kind.AT) and _SIZES.get(other or kind) not in (
                None,
                _SIZES[kind],
            ):
                return UNCERTAIN  # normal or mildly enlarged
            return UNCERTAIN if doubted and _SIZES[kind] == POSITIVE else _SIZES[kind]
        if kind in (Kind.NO, Kind.WITHOUT):
            denied = kinds[following(kinds, at, (Kind.EVIDENCE, Kind.OF, Kind.WORD))]
            return NEGATIVE if denied is Kind.LARGE else None
        if kind is Kind.FINDING or (spoken and kind in NOUNS):
            return None
        if kind is Kind.BREAK and not spoken:
            return None
        spoken |= kind in VERBS or kind is Kind.STILL
        doubted |= kind in (Kind.MAYBE, Kind.HINT)
    return None
