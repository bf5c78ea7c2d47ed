"""How far a cue reaches forwards: "no A, B or C" denies three findings, "no A, mild B" only one."""

from collections.abc import Sequence
from dataclasses import dataclass

from metrics.clinical.labelers.meaning.tokens import (
    DEVICES,
    MODIFIERS,
    NOUNS,
    REACH,
    SEPARATORS,
    VERBS,
    Kind,
    Token,
    following,
    preceding,
)
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

_DENIALS = {Kind.NO, Kind.WITHOUT, Kind.NOT}
_GONE = {Kind.RESOLUTION, Kind.RESOLVED, Kind.REMOVAL, Kind.REMOVED}
_DOUBTS = {Kind.MAYBE, Kind.HINT, Kind.UNEXCLUDED, Kind.DOUBTED}
_QUESTIONS = {Kind.ASK, Kind.EXCLUDE}
_EITHER_SIDE = {Kind.ABSENT, Kind.RESOLVED, Kind.REMOVED, Kind.DENIED, Kind.DOUBTED}
_OPENERS = _DENIALS | _GONE | _DOUBTS | _QUESTIONS | _EITHER_SIDE | {Kind.UNASSESSED}
_ASSERTIVE = {Kind.STILL, Kind.GRADE, Kind.GROWN}
_LISTED = MODIFIERS | NOUNS | {Kind.COMMA, Kind.AT, Kind.OF}


@dataclass(slots=True)
class _Scope:
    cue: Kind
    used: bool = False  # it has had a noun
    finished: bool = False  # and that noun has had its verb


def looks_forward(kinds: Sequence[Kind], index: int) -> bool:
    """Whether a cue for either side belongs to what follows, as in "resolved left effusion"."""
    if kinds[following(kinds, index, MODIFIERS)] not in (Kind.FINDING, Kind.STRUCTURE):
        return False
    before = kinds[preceding(kinds, index, (Kind.WORD,))]
    if before is Kind.FINDING or (before in VERBS and kinds[index] is not Kind.UNEXCLUDED):
        # "Pneumothorax absent effusion present" is a list that has lost its punctuation.
        return kinds[index] is Kind.UNEXCLUDED and kinds[index + 1] is not Kind.THE
    return True


def values(tokens: Sequence[Token], kinds: Sequence[Kind]) -> dict[int, float | None]:
    """By place, what the cues before each finding or structure say of it; None for nothing."""
    found: dict[int, float | None] = {}
    scope: _Scope | None = None
    for index, kind in enumerate(kinds):
        if kind in _OPENERS:
            scope = _opened(scope, kinds, index)
        elif scope is not None and _ends(scope, kinds, index):
            scope = None
        if kind is Kind.FINDING or kind is Kind.STRUCTURE:
            # "No tube malposition" denies the fault, and grants the tube.
            faultless = kinds[index + 1] is Kind.FAULT and DEVICES in tokens[index].labels
            found[index] = POSITIVE if faultless else _value(scope, tokens[index])
        if scope is not None:
            scope.finished |= scope.used and _is_predicate(kinds, index)
            scope.used |= kind in NOUNS
    return found


def _is_predicate(kinds: Sequence[Kind], index: int) -> bool:
    if kinds[index] is Kind.SEEN:
        return kinds[index - 1] not in SEPARATORS  # unlike "or visible fluid"
    return kinds[index] in VERBS


def _value(scope: _Scope | None, token: Token) -> float | None:
    if scope is None:
        return POSITIVE
    if scope.cue in _QUESTIONS or scope.cue is Kind.UNASSESSED:
        return None
    if scope.cue in _DOUBTS:
        return UNCERTAIN
    if scope.cue in _GONE:
        removes = scope.cue in (Kind.REMOVAL, Kind.REMOVED)
        return NEGATIVE if removes == (DEVICES in token.labels) else POSITIVE
    return NEGATIVE


def _opened(scope: _Scope | None, kinds: Sequence[Kind], index: int) -> _Scope | None:
    """The scope after a cue: its own, the one that it stands inside, or none."""
    kind = kinds[index]
    if kind in _EITHER_SIDE and not looks_forward(kinds, index):
        return None
    if scope is None or kind not in _DOUBTS or kind is Kind.UNEXCLUDED:
        return _Scope(kind)
    fresh = scope.finished or kinds[preceding(kinds, index, (Kind.WORD,))] in (Kind.COMMA, Kind.AND)
    if scope.cue in _QUESTIONS and not scope.finished:
        return scope
    if scope.cue is Kind.NO and not fresh and (kind is Kind.HINT or not scope.used):
        return scope  # no opacity concerning for pneumonia
    if scope.cue in _DENIALS and kind is Kind.HINT and kinds[index - 1] is Kind.AT:
        return scope  # no opacity is seen to suggest pneumonia
    return _Scope(kind)


def _ends(scope: _Scope, kinds: Sequence[Kind], index: int) -> bool:
    kind, before = kinds[index], kinds[index - 1]
    if kind is Kind.BREAK or (kind is Kind.COMMA and before is Kind.NO):
        return True
    if kind is Kind.WITH:
        return scope.used or scope.cue not in _QUESTIONS
    if kind in VERBS:
        return before is Kind.AND or (kind is Kind.SHOWS and scope.cue in _QUESTIONS)
    if kind is Kind.LINK:
        return scope.cue in _GONE or (before is Kind.COMMA and scope.cue in _DENIALS)
    if kind in (Kind.COMMA, Kind.AND) and not scope.used:
        # The cue was about something else: "not rotated, and …", "likely chronic, …".
        if kind is Kind.AND and kinds[index + 1] is Kind.WORD and scope.cue is not Kind.NOT:
            return False  # possible third and fourth rib fractures
        return scope.cue in (Kind.NOT, Kind.MAYBE, Kind.UNEXCLUDED, Kind.UNASSESSED)
    if kind is Kind.CHANGE:
        return not scope.used and scope.cue in _DENIALS  # no evidence of change in
    return kind in (Kind.FINDING, Kind.STRUCTURE) and _is_stated_anew(scope, kinds, index)


def _is_stated_anew(scope: _Scope, kinds: Sequence[Kind], index: int) -> bool:
    """Whether a noun begins a statement of its own, and so is no further item in the cue's list."""
    start = preceding(kinds, index, MODIFIERS)
    joint, modifiers = kinds[start], set(kinds[start + 1 : index])
    if joint is Kind.OF:
        owner = kinds[start - 1]
        if owner in (Kind.CHANGE, Kind.STILL) or (owner is Kind.WORD and scope.cue in _GONE):
            return scope.used  # removal of one tube and placement of another
        if owner is Kind.LARGE and kinds[index] is Kind.STRUCTURE:
            return scope.used and kinds[preceding(kinds, start, MODIFIERS)] is not Kind.OR
    if joint in (Kind.OF, Kind.AT) or joint is Kind.ASSESS:
        # "The" takes a finding for granted: no kinking of the catheter.
        granted = Kind.THE in modifiers or (scope.used and bool(modifiers & _ASSERTIVE))
        return granted and kinds[start - 1] is not Kind.EVIDENCE and scope.cue not in _DOUBTS
    if joint in VERBS and Kind.DETAIL not in modifiers:
        return False  # no rib is fractured
    if joint is Kind.OR or not (scope.used or joint in SEPARATORS):
        return False
    if joint in (Kind.LINK, Kind.HINT, Kind.MAYBE):
        return False
    if (
        scope.finished
        or modifiers & _ASSERTIVE
        or (Kind.SURE in modifiers and scope.cue in _DOUBTS)
    ):
        return True
    if _list_goes_on(kinds, index):
        return False
    after = following(kinds, index, (Kind.WORD, Kind.AT, Kind.THE, Kind.DETAIL, Kind.THING))
    predicate = kinds[following(kinds, after, (Kind.GRADE,))] if kinds[after] in VERBS else None
    if kinds[after] is Kind.STILL or predicate in (*_ASSERTIVE, Kind.DETAIL, Kind.LARGE):
        return True
    if scope.cue in _GONE or scope.cue in _DOUBTS:
        return joint is Kind.COMMA and (predicate is not None or Kind.DETAIL in modifiers)
    if scope.cue is not Kind.NO and predicate is not None:
        return True
    return kinds[index] is Kind.STRUCTURE or bool(modifiers & {Kind.DETAIL, Kind.THE})


def _list_goes_on(kinds: Sequence[Kind], index: int) -> bool:
    """Whether an "or" lies ahead in the same list, as in "no edema, small effusion or mass"."""
    for kind in kinds[index : index + REACH]:
        if kind not in _LISTED:
            return kind is Kind.OR
    return False
