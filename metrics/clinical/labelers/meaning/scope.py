"""How far a cue reaches: "no A, B or C" denies three findings, and "no A, mild B" only one.

Some cues follow their findings ("has resolved"), and findings may be offered as alternatives.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from metrics.clinical.labelers.meaning.tokens import (
    DENIALS,
    DEVICES,
    GONE,
    MODIFIERS,
    NOUNS,
    REACH,
    SEPARATORS,
    VERBS,
    Kind,
    Role,
    Token,
    Values,
    following,
    preceding,
)
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

_DOUBTS = {Kind.MAYBE, Kind.HINT, Kind.UNEXCLUDED, Kind.DOUBTED}
_QUESTIONS = {Kind.ASK, Kind.EXCLUDE}
_EITHER_SIDE = {Kind.ABSENT, Kind.RESOLVED, Kind.REMOVED, Kind.DENIED, Kind.DOUBTED}
_OPENERS = DENIALS | GONE | _DOUBTS | _QUESTIONS | _EITHER_SIDE | {Kind.UNASSESSED}
_ASSERTIVE = {Kind.STILL, Kind.GRADE, Kind.GROWN}
_CHANGES = GONE | {Kind.STILL, Kind.CHANGE, Kind.GROWN, Kind.LARGE}
_LISTED = MODIFIERS | NOUNS | {Kind.COMMA, Kind.AT, Kind.OF}


@dataclass(slots=True)
class _Scope:
    cue: Kind
    used: bool = False  # it has had a noun
    finished: bool = False  # and that noun has had its verb
    history: bool = False
    paused: bool = False  # a comma has passed


def looks_forward(kinds: Sequence[Kind], index: int) -> bool:
    """Whether a cue for either side belongs to what follows, as in "resolved left effusion"."""
    if kinds[following(kinds, index, MODIFIERS)] not in (Kind.FINDING, Kind.STRUCTURE):
        return False
    before = kinds[at := preceding(kinds, index, (Kind.WORD,))]
    if before in VERBS and kinds[preceding(kinds, at, (Kind.WORD, Kind.THE))] is Kind.BREAK:
        return True  # the team has removed the drain
    if before is Kind.FINDING or (before in VERBS and kinds[index] is not Kind.UNEXCLUDED):
        # "Pneumothorax absent effusion present" is a list that has lost its punctuation.
        return kinds[index] is Kind.UNEXCLUDED and kinds[index + 1] is not Kind.THE
    return True


def forward_values(tokens: Sequence[Token], kinds: Sequence[Kind]) -> tuple[Values, Values]:
    """What the cues before it say of each finding or structure, and of other tokens in a scope."""
    found: Values = {}
    said: Values = {}
    scope: _Scope | None = None
    for index, kind in enumerate(kinds):
        if scope is not None and not tokens[index].labels:
            said[index] = POSITIVE if scope.cue in GONE else _value(scope, tokens[index])
        if kind in _OPENERS:
            scope = _opened(scope, tokens, kinds, index)
        elif scope is not None and _ends(scope, tokens, kinds, index):
            scope = None
        if tokens[index].labels:
            # "No tube malposition" denies the fault, and grants the tube.
            faultless = kinds[index + 1] is Kind.FAULT and DEVICES in tokens[index].labels
            found[index] = POSITIVE if faultless else _value(scope, tokens[index])
        if scope is not None:
            scope.finished |= scope.used and _is_predicate(kinds, index)
            scope.used |= kind in NOUNS
            scope.paused |= kind is Kind.COMMA
    return found, said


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
    if scope.cue in GONE:
        removes = scope.cue in (Kind.REMOVAL, Kind.REMOVED)
        return NEGATIVE if removes == (DEVICES in token.labels) else POSITIVE
    return NEGATIVE


def _opened(
    scope: _Scope | None, tokens: Sequence[Token], kinds: Sequence[Kind], index: int
) -> _Scope | None:
    """The scope after a cue: its own, the one that it stands inside, or none."""
    kind = kinds[index]
    if kind in GONE and tokens[preceding(kinds, index, MODIFIERS | {Kind.OF})].role is Role.BACK:
        return scope  # recurrence of the resolved effusion
    if kind in _EITHER_SIDE and not looks_forward(kinds, index):
        return None
    if scope is None or kind not in _DOUBTS or kind is Kind.UNEXCLUDED:
        return _Scope(kind, history=tokens[index].role is Role.HISTORY)
    fresh = scope.finished or kinds[preceding(kinds, index, (Kind.WORD,))] in (Kind.COMMA, Kind.AND)
    is_main_clause = scope.history and (scope.paused or kinds[index - 1] is Kind.THE)
    if scope.cue in _QUESTIONS and not scope.finished and not is_main_clause:
        return scope
    if scope.cue is Kind.NO and not fresh and (kind is Kind.HINT or not scope.used):
        return scope  # no opacity concerning for pneumonia
    if scope.cue in DENIALS and kind is Kind.HINT and kinds[index - 1] is Kind.AT:
        return scope  # no opacity is seen to suggest pneumonia
    return _Scope(kind)


def _ends(scope: _Scope, tokens: Sequence[Token], kinds: Sequence[Kind], index: int) -> bool:
    kind, before = kinds[index], kinds[index - 1]
    if kind is Kind.BREAK or (kind is Kind.COMMA and before is Kind.NO):
        return True
    if scope.history:
        return _ends_history(scope, tokens, kinds, index)
    if tokens[index].role is Role.BACK and scope.cue in GONE:
        return before not in GONE and before is not Kind.THE  # resolved, and now recurrent
    if kind is Kind.WITH:
        return scope.used or scope.cue not in _QUESTIONS
    if kind in VERBS:
        return before is Kind.AND or (kind is Kind.SHOWS and scope.cue in _QUESTIONS)
    if kind is Kind.LINK:
        return scope.cue in GONE or (before is Kind.COMMA and scope.cue in DENIALS)
    if kind in (Kind.COMMA, Kind.AND) and not scope.used:
        # The cue was about something else: "not rotated, and …", "likely chronic, …".
        if kind is Kind.AND and kinds[index + 1] is Kind.WORD and scope.cue is not Kind.NOT:
            return False  # possible third and fourth rib fractures
        return scope.cue in (Kind.NOT, Kind.MAYBE, Kind.UNEXCLUDED, Kind.UNASSESSED)
    if kind is Kind.CHANGE:
        is_listed = before is Kind.OR and kinds[index + 1] not in (
            Kind.AT,
            Kind.OF,
        )  # new or larger
        return not (scope.used or is_listed) and scope.cue in DENIALS  # no evidence of change in
    return kind in (Kind.FINDING, Kind.STRUCTURE) and _is_stated_anew(scope, kinds, index)


def _ends_history(
    scope: _Scope, tokens: Sequence[Token], kinds: Sequence[Kind], index: int
) -> bool:
    """A history lists its diseases with any detail, and goes on until the main clause begins."""
    kind = kinds[index]
    if kind is Kind.WITH:
        is_described = kinds[index + 1] in _ASSERTIVE or kinds[index + 1] is Kind.DETAIL
        return kinds[index - 1] is Kind.COMMA or (scope.used and is_described)
    if kind in VERBS or kind is Kind.LINK:
        is_named = scope.paused or scope.used or kinds[index - 1] is Kind.AND
        return kind is Kind.SHOWS or (is_named and tokens[index].role is not Role.PAST)
    if kind not in (Kind.FINDING, Kind.STRUCTURE):
        return False
    start = preceding(kinds, index, MODIFIERS)
    modifiers = set(kinds[start + 1 : index])
    if kinds[start] in (Kind.OF, Kind.AT, Kind.ASK) and not scope.paused:
        # Where the comma is lost, the main clause's subject follows the history's last word.
        return (
            _is_stated_anew(scope, kinds, index)
            and (scope.used or Kind.WORD in modifiers)
            and Kind.THE in modifiers
        )
    after = following(kinds, index, (Kind.WORD, Kind.AT, Kind.THE, Kind.DETAIL, Kind.THING))
    has_predicate = kinds[after] in VERBS | {Kind.SEEN, Kind.STILL, Kind.MAYBE, Kind.UNEXCLUDED}
    is_listed = kinds[start] is Kind.AND and (scope.used or kinds[start - 1] is not Kind.COMMA)
    if Kind.THE in modifiers or (
        has_predicate and tokens[after].role is not Role.PAST and not is_listed
    ):
        return True
    is_last = kinds[after] not in (Kind.AND, Kind.OR, Kind.COMMA)
    is_described = bool(modifiers & (_ASSERTIVE | {Kind.DETAIL, Kind.LARGE}))
    return is_described and (has_predicate or (is_last and kinds[start] not in (Kind.AND, Kind.OR)))


def _is_stated_anew(scope: _Scope, kinds: Sequence[Kind], index: int) -> bool:
    """Whether a noun begins a statement of its own, and so is no further item in the cue's list."""
    start = preceding(kinds, index, MODIFIERS)
    joint, modifiers = kinds[start], set(kinds[start + 1 : index])
    if joint is Kind.OF:
        owner = kinds[start - 1]
        if owner in (Kind.CHANGE, Kind.STILL) or (owner is Kind.WORD and scope.cue in GONE):
            return scope.used  # removal of one tube and placement of another
        if owner is Kind.LARGE and kinds[index] is Kind.FINDING:
            return scope.cue in DENIALS  # no enlargement of left effusion
        if owner is Kind.LARGE:
            return scope.used and kinds[preceding(kinds, start, MODIFIERS)] is not Kind.OR
    if joint in (Kind.OF, Kind.AT) or joint is Kind.ASSESS:
        # "The" takes a finding for granted: no kinking of the catheter.
        granted = Kind.THE in modifiers or (scope.used and bool(modifiers & _ASSERTIVE))
        return granted and kinds[start - 1] is not Kind.EVIDENCE and scope.cue not in _DOUBTS
    if joint in VERBS and Kind.DETAIL not in modifiers:
        return False  # no rib is fractured
    after = following(kinds, index, (Kind.WORD, Kind.AT, Kind.THE, Kind.DETAIL, Kind.THING))
    predicate = kinds[following(kinds, after, (Kind.GRADE,))] if kinds[after] in VERBS else None
    if (
        Kind.THE in modifiers
        and kinds[index] is Kind.FINDING
        and predicate in _CHANGES
        and scope.cue in DENIALS
    ):
        return True  # no sign that the effusion has grown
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
    if kinds[after] is Kind.STILL or predicate in (*_ASSERTIVE, Kind.DETAIL, Kind.LARGE):
        return True
    if scope.cue in GONE or scope.cue in _DOUBTS:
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


_VERDICTS: dict[Kind, float | None] = {
    **dict.fromkeys((Kind.DENIED, Kind.ABSENT, Kind.EXCLUDED, Kind.NO), NEGATIVE),
    **dict.fromkeys((Kind.RESOLVED, Kind.REMOVED), NEGATIVE),
    **dict.fromkeys((Kind.DOUBTED, Kind.UNEXCLUDED, Kind.MAYBE, Kind.UNASSESSED), UNCERTAIN),
    Kind.NORMAL: NEGATIVE,
    Kind.PROPOSED: None,
    Kind.MISSABLE: None,
}
_CLAUSE_ENDS = (Kind.BREAK, Kind.COMMA, Kind.AND)
# Going back, any of these shows that the earlier findings have had their own say.
_STOPS = VERBS | _VERDICTS.keys() | {Kind.BREAK, Kind.WITHOUT, Kind.NOT, Kind.FINE}


def apply_backward_cues(tokens: Sequence[Token], kinds: Sequence[Kind], values: Values) -> None:
    """Change the `values` of the subjects of each cue that follows them."""
    for index, kind in enumerate(kinds):
        if (
            kind not in _VERDICTS
            or (role := tokens[index].role) is Role.SIZE
            or not _looks_back(kinds, index)
        ):
            continue
        for at in _subjects(kinds, index):
            device = DEVICES in tokens[at].labels
            if kind in (Kind.REMOVED, Kind.PROPOSED) and not device:
                continue
            if (
                kind in (Kind.RESOLVED, Kind.UNASSESSED, Kind.NORMAL)
                and device
                and role is not Role.ANY
            ):
                continue
            owner = preceding(kinds, at, MODIFIERS)
            if role is Role.UNSURE and kinds[owner] is Kind.OF and kinds[owner - 1] is Kind.WORD:
                continue  # the cause of the effusion is unclear
            if kind is Kind.PROPOSED and kinds[owner] is Kind.REMOVAL:
                values[at] = POSITIVE
                continue
            if kind in (Kind.NORMAL, Kind.UNASSESSED) and kinds[at] is Kind.STRUCTURE:
                continue
            if kind is Kind.NORMAL and kinds[at + 1] not in VERBS:
                continue  # "the markings are normal", and not "apart from a mass the lungs are"
            if kind is Kind.PROPOSED and kinds[preceding(kinds, at, (Kind.WORD,))] is Kind.THE:
                continue
            if values[at] is not None and values[at] != NEGATIVE:
                values[at] = _VERDICTS[kind]


def _looks_back(kinds: Sequence[Kind], index: int) -> bool:
    kind, after = kinds[index], kinds[index + 1]
    if kind is Kind.NO:
        return after in (Kind.BREAK, Kind.COMMA) or (
            after is Kind.EVIDENCE and kinds[index + 2] is Kind.BREAK
        )
    if kind is Kind.NORMAL:
        return kinds[preceding(kinds, index, (Kind.AT,))] in VERBS
    if kind is Kind.MAYBE:
        # "Pneumonia is possible" doubts the finding; "the effusion is possibly loculated" does not.
        return after in _CLAUSE_ENDS or (after in (Kind.AT, Kind.ASK) and kinds[index - 1] in VERBS)
    if kind in GONE and kinds[index - 1] is Kind.WITH and after is Kind.WORD:
        return False  # with resolved subcutaneous air
    return not looks_forward(kinds, index)


def _subjects(kinds: Sequence[Kind], cue: int) -> Iterator[int]:
    """The places of the findings that are the subject of the cue's verb."""
    start = preceding(kinds, cue, (Kind.WORD, Kind.STILL, Kind.AT))
    verb = kinds[start] if kinds[start] in VERBS else None
    if verb is None:
        start = cue
    named = listed = False
    for at in range(start - 1, max(start - REACH, 0), -1):
        kind = kinds[at]
        if kind is Kind.TIP or (kind in _STOPS and not (kind is Kind.MAYBE and not named)):
            return
        if named and (
            (kind is Kind.AND and verb is Kind.IS)
            or (kind is Kind.WITH and verb is None)
            or (kind is Kind.COMMA and not listed)
            or (kind is Kind.THE and kinds[at - 1] is Kind.FINDING)
            or (kind in (Kind.SEEN, Kind.STILL) and kinds[at - 1] in NOUNS | VERBS)
            or (kind in (Kind.COMMA, Kind.AND) and _is_stated(kinds, at, verb))
        ):
            return
        listed |= named and kind in (Kind.AND, Kind.OR)
        if kind in (Kind.FINDING, Kind.STRUCTURE) and not _is_owner_of_tip(kinds, at):
            yield at
        named |= kind in NOUNS


def _is_stated(kinds: Sequence[Kind], joint: int, verb: Kind | None) -> bool:
    """Whether the finding before a joint stands alone, as "mild edema and …" does."""
    noun = preceding(kinds, joint, (Kind.WORD,))
    start = preceding(kinds, noun, MODIFIERS)
    if kinds[start] is Kind.BREAK and start > 0 and kinds[noun] is Kind.FINDING and verb is None:
        return True
    return verb is not Kind.ARE and bool({Kind.STILL, Kind.GRADE} & set(kinds[start:noun]))


def _is_owner_of_tip(kinds: Sequence[Kind], index: int) -> bool:
    at = preceding(kinds, index, MODIFIERS)
    return kinds[at] is Kind.OF and kinds[at - 1] is Kind.TIP


def doubt_alternatives(tokens: Sequence[Token], kinds: Sequence[Kind], values: Values) -> None:
    """ "A or B" doubts both, unless they have the same label, as "nodule or mass" has."""
    for index, kind in enumerate(kinds):
        if kind is not Kind.OR:
            continue
        first = preceding(kinds, index, VERBS)
        second = following(kinds, index, MODIFIERS | {Kind.MAYBE})
        if kinds[first] is not Kind.FINDING and kinds[second] is not Kind.FINDING:
            continue
        if kinds[first] in MODIFIERS - {Kind.WORD} or tokens[first].labels == tokens[second].labels:
            continue  # mild or moderate edema
        if kinds[first] is Kind.WORD and kinds[index + 1] is Kind.WORD:
            continue  # segmental or lobar atelectasis
        start = preceding(kinds, index, MODIFIERS | NOUNS | {Kind.COMMA, Kind.OF})
        if kinds[start] is Kind.AT and kinds[start - 1] is Kind.STILL:
            continue  # no change in the edema or effusion
        for at in (first, second):
            stated = kinds[at] is Kind.FINDING and values[at] == POSITIVE
            if stated and DEVICES not in tokens[at].labels:
                values[at] = UNCERTAIN
