"""What a sentence says of the present, where it also tells of the past or leaves a question open.

These rules correct the `values` that the scopes of single cues have given.
"""

from collections.abc import Sequence

from metrics.clinical.labelers.meaning.tokens import (
    DEVICES,
    GONE,
    KINDS,
    MODIFIERS,
    NOUNS,
    OTHER,
    PLAIN,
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

_CHANGES = {Kind.STILL, Kind.CHANGE, Kind.GROWN}
_PHRASE = MODIFIERS | NOUNS | {Kind.OF}
_PLACE = (Kind.WORD, Kind.AT, Kind.THE, Kind.DETAIL, Kind.THING, Kind.OF)
_JOINTS = {Kind.BREAK, Kind.COMMA, Kind.AND, Kind.WITH}
_SIZES = {Kind.LARGE, Kind.NORMAL, Kind.BORDERLINE}
# Predicates that say that a finding is not there, that it is, and that it may be.
_MISSING = GONE | {Kind.DENIED, Kind.ABSENT}
_THERE = {Kind.SEEN, Kind.CHANGE, Kind.GROWN, Kind.GRADE, Kind.LARGE, Kind.DETAIL}
_DOUBTED = {Kind.DOUBTED, Kind.UNEXCLUDED}
_LATER = _MISSING - {Kind.RESOLUTION, Kind.REMOVAL} | _THERE | _DOUBTED
_WATCHED = _LATER | _SIZES
_OF_RECURRENCE = {Kind.SEEN: POSITIVE, Kind.DENIED: NEGATIVE, Kind.MAYBE: UNCERTAIN}
_OF_RECURRENCE |= dict.fromkeys(_DOUBTED, UNCERTAIN)
# What makes a sentence a story: it tells of an absence, or of another time.
_STORY_KINDS = _MISSING | {Kind.PRIOR}
_STORY_ROLES = {Role.PAST, Role.BACK, Role.HISTORY, Role.FORMER, Role.AGO, Role.RELATIVE}
_PASSED_OVER = (Role.IT, Role.PAST, Role.AGO, Role.RELATIVE)
_REFERRING = (Role.IT, Role.BACK, Role.NEITHER)


def continues(tokens: Sequence[Token]) -> bool:
    """Whether a sentence may speak of the last one's finding, as "It has recurred" does."""
    for token in tokens:
        if token.labels or token.kind is Kind.THING:
            return False
        if token.role in _REFERRING or token.kind in GONE:
            return True
    return False


def revise(tokens: Sequence[Token], kinds: list[Kind], values: Values, said: Values) -> None:
    """`said` has what the cues before each of the other tokens say of it, if they say anything."""
    asked, is_story = range(0), False
    for index, token in enumerate(tokens):
        role, kind = token.role, token.kind
        is_story = is_story or kind in _STORY_KINDS or role in _STORY_ROLES
        if index in asked or not (role or (is_story and kind in _WATCHED)):
            continue
        if role is Role.WHETHER:
            asked = _doubt_question(tokens, kinds, values, index)
        elif role in (Role.FORMER, Role.AGO):
            _drop_history(tokens, kinds, values, index)
        elif role is Role.HISTORY:
            if kinds[index - 1] is Kind.FINDING and kinds[index + 1] in _JOINTS:
                values[index - 1] = None  # given the pneumonia history, …
        elif role is Role.NEITHER and kind is Kind.NO:
            _grant_compared(tokens, kinds, values, index)
        elif role is Role.PART and not GONE.isdisjoint(kinds):
            if values.get(part := following(kinds, index, MODIFIERS)) == NEGATIVE:
                values[part] = POSITIVE
        elif role is Role.LIKEWISE:
            _repeat_removal(tokens, kinds, values, index)
        elif kind in _SIZES and _is_past(tokens, index):
            _drop_former_size(kinds, index)
        elif role in (Role.BACK, Role.AGAIN) or kind in _LATER:
            _take_later_word(tokens, kinds, values, index, said.get(index, POSITIVE))


def _take_later_word(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: Values, cue: int, said: float | None
) -> None:
    """A predicate with no subject of its own has the last word: "… had cleared, but is back"."""
    if not _lacks_subject(tokens, kinds, cue) or not (topic := _topic(tokens, kinds, cue)):
        return
    kind, value, earlier = kinds[cue], values[topic[0]], tokens[max(topic[0] - 4, 0) : cue]
    was_missing = any(token.kind in _MISSING for token in earlier)
    verdict = None
    if tokens[cue].role is Role.BACK:
        if was_missing or value != POSITIVE:  # unlike "a stable scar, with no recurrence"
            verdict = _recurrence(tokens, kinds, cue, said)
    elif kind in GONE:
        verdict = NEGATIVE if _is_gone_now(tokens, kinds, cue, said) else None
    elif _is_past(tokens, cue):
        return
    elif kind in _THERE or kind is Kind.STILL:
        is_again = kind is Kind.SEEN and Role.AGAIN in (tokens[cue - 1].role, tokens[cue + 1].role)
        is_stated = said == POSITIVE and _is_whole_predicate(kinds, cue)
        if (was_missing and (is_again or is_stated)) or (is_again and value is None):
            verdict = POSITIVE
    else:
        # With no story, "it is faint, and not seen on the right" denies only a part.
        is_story = any(t.kind in _STORY_KINDS or t.role in _STORY_ROLES for t in earlier)
        if (is_story and kinds[cue - 2] not in _CHANGES) or tokens[cue].role is Role.NO_LONGER:
            verdict = NEGATIVE if kind in _MISSING else UNCERTAIN
    if verdict is not None:
        values.update(dict.fromkeys(topic, verdict))


def _recurrence(
    tokens: Sequence[Token], kinds: Sequence[Kind], cue: int, said: float | None
) -> float | None:
    has_predicate = kinds[cue + 1] in VERBS or kinds[cue + 1] in _OF_RECURRENCE
    if said == POSITIVE and kinds[cue] is Kind.EVIDENCE and has_predicate:
        return _OF_RECURRENCE.get(kinds[following(kinds, cue, VERBS)])  # recurrence is possible
    # A history's scope does not hold for "…, which has recurred".
    is_stated = kinds[cue - 1] in VERBS and not _is_past(tokens, cue)
    return POSITIVE if said is None and is_stated else said


def _is_gone_now(
    tokens: Sequence[Token], kinds: Sequence[Kind], cue: int, said: float | None
) -> bool:
    if Kind.DETAIL in kinds[cue : following(kinds, cue, _PLACE)]:
        return False  # resolved on the left
    if said is None and kinds[cue - 1] is Kind.FINDING:
        return False  # to see if the edema cleared
    # Not in "it is back after having cleared", or "it has come back since it was drained".
    role = tokens[preceding(kinds, cue, (Kind.WORD, Kind.PRIOR, Kind.THE, *VERBS))].role
    return not (role is Role.AFTER or (role is Role.BACK and _is_past(tokens, cue)))


def _is_whole_predicate(kinds: Sequence[Kind], cue: int) -> bool:
    """As in "it is larger now", and not in "it is a good study" or "it is again absent"."""
    has_verb = kinds[preceding(kinds, cue, (Kind.WORD, Kind.STILL))] in VERBS
    if kinds[cue] in (Kind.DETAIL, Kind.GRADE, Kind.LARGE, Kind.STILL):
        return has_verb and kinds[cue + 1] in _JOINTS | {Kind.AT, Kind.STILL}
    return has_verb


def _lacks_subject(tokens: Sequence[Token], kinds: Sequence[Kind], cue: int) -> bool:
    """Whether a cue has no noun to itself, other than the finding that it directly follows."""
    if _has_object(tokens, kinds, cue):
        return False
    is_back = tokens[cue].role is Role.BACK
    at = preceding(kinds, cue, (Kind.WORD, Kind.STILL, Kind.PRIOR, Kind.AT))
    if kinds[at] in VERBS or not is_back:
        at = (at if kinds[at] in VERBS else cue) - 1
        while tokens[at].role in _PASSED_OVER or kinds[at] in (
            Kind.THE,
            Kind.PRIOR,
            Kind.STILL,
        ):
            if not (at := at - 1):
                break
        if kinds[at] in (Kind.WORD, Kind.THING, Kind.DETAIL):
            return _ends_aside(tokens, kinds, at)
        if tokens[at].role is Role.NEITHER:
            return False
    if kinds[at] is Kind.FINDING:
        # The backward cues have had their say on a finding that is their subject.
        is_new = is_back or kinds[cue] in _THERE | {Kind.DOUBTED, Kind.STILL}
        return is_new or _ends_aside(tokens, kinds, at)
    return kinds[at] not in NOUNS if is_back else kinds[at] in _JOINTS | _MISSING | {Kind.SEEN}


def _has_object(tokens: Sequence[Token], kinds: Sequence[Kind], cue: int) -> bool:
    """As in "recurrence of the effusion", "resolved edema" and "recurrent cough"."""
    after = following(kinds, cue, MODIFIERS | {Kind.OF, Kind.RESOLVED})
    if kinds[cue - 1] in VERBS or tokens[cue - 1].role in (Role.IT, Role.PAST):
        return kinds[after] in NOUNS and kinds[cue] is not Kind.SEEN
    is_inverted = kinds[cue] is Kind.SEEN and kinds[cue + 1] in VERBS  # again seen is a clip
    is_attribute = (
        kinds[cue] in GONE | {Kind.WORD, Kind.ABSENT} and tokens[cue + 1] is PLAIN[Kind.WORD]
    )
    return kinds[after] in NOUNS or is_attribute or kinds[cue + 1] is Kind.OF or is_inverted


def _ends_aside(tokens: Sequence[Token], kinds: Sequence[Kind], last: int) -> bool:
    """Whether a word is no subject, but ends a phrase such as "that cleared after drainage"."""
    at = preceding(kinds, last, _PHRASE)
    if kinds[at] is not Kind.AT and tokens[at].role is not Role.AFTER:
        return False
    head = preceding(kinds, at, (*_PLACE, Kind.PRIOR))
    return kinds[head] in _MISSING | {Kind.FINDING, Kind.SEEN, Kind.STILL, *VERBS}


def _topic(tokens: Sequence[Token], kinds: Sequence[Kind], cue: int) -> list[int]:
    """The last finding before a cue that follows no preposition, and those listed with it."""
    wants_device = kinds[cue] in (Kind.REMOVED, Kind.REMOVAL)
    shuns_device = kinds[cue] is Kind.RESOLVED and tokens[cue].role is not Role.ANY
    topic: list[int] = []
    objects: list[int] = []
    for at in range(cue - 1, max(cue - REACH, 0), -1):
        if topic and kinds[at] not in MODIFIERS | {Kind.FINDING, Kind.AND, Kind.OR}:
            break
        if kinds[at] is Kind.FINDING:
            start = preceding(kinds, at, MODIFIERS)
            is_object = (
                kinds[start] in (Kind.AT, Kind.OF, Kind.WITH) or tokens[start].role is Role.AFTER
            )
            (objects if is_object and not topic else topic).insert(0, at)
        elif kinds[at] in NOUNS and kinds[at + 1] in VERBS and not _ends_aside(tokens, kinds, at):
            break  # the subject is no finding
    return [
        at
        for at in topic or objects[:1]
        if (not shuns_device if DEVICES in tokens[at].labels else not wants_device)
    ]


def _is_past(tokens: Sequence[Token], index: int) -> bool:
    """Whether a token's neighbours set it at an earlier time."""
    near = tokens[max(index - 2, 0) : index + 2]
    return any(token.kind is Kind.PRIOR or token.role is Role.PAST for token in near)


def _drop_former_size(kinds: list[Kind], index: int) -> None:
    """In "the heart was enlarged, but is now normal", only the second size counts."""
    between = (
        _JOINTS - {Kind.WITH}
        | VERBS
        | {Kind.WORD, Kind.PRIOR, Kind.GRADE, Kind.AT, Kind.THE, Kind.STILL}
    )
    later = following(kinds, index + (kinds[index + 1] is Kind.STRUCTURE), between)
    if kinds[later] in _SIZES and kinds[following(kinds, later, MODIFIERS)] not in NOUNS:
        kinds[index] = Kind.STILL


def _drop_history(tokens: Sequence[Token], kinds: Sequence[Kind], values: Values, cue: int) -> None:
    """ "Previous pneumonia" and "an effusion last year" say nothing of this image, unless the
    sentence goes on to say how they are now. A device stays, and a broken bone shows for good."""
    if tokens[cue].role is Role.FORMER:
        last = first = following(kinds, cue, MODIFIERS)
        if kinds[cue + 1] is Kind.WORD and (kinds[cue] is Kind.BREAK or first > cue + 2):
            return  # "status post surgery mild edema" has lost a comma
        while kinds[last] is Kind.FINDING and kinds[last + 1] in (Kind.AND, Kind.OR, Kind.FINDING):
            further = following(kinds, last, (Kind.AND, Kind.OR, Kind.WORD))
            if kinds[further] is not Kind.FINDING:
                break
            last = further
    else:
        last = preceding(kinds, cue, (*_PLACE, Kind.IS, Kind.ARE))
        first = preceding(kinds, last, MODIFIERS | {Kind.FINDING, Kind.AND}) + 1 if last else 0
    start, end = (
        preceding(kinds, first, KINDS - _JOINTS),
        following(kinds, last, (*_PLACE, Kind.SEEN, Kind.PRIOR)),
    )
    end += kinds[end] is Kind.COMMA and kinds[end + 1] in VERBS | _CHANGES
    is_current = kinds[end] in VERBS and tokens[end].role is not Role.PAST
    if is_current or tokens[start].role is Role.THERE or _CHANGES & set(kinds[start : end + 1]):
        return
    is_healed = any(token.role is Role.OLD for token in tokens[start:end])
    for at in range(first, last + 1):
        lasts = "Fracture" in tokens[at].labels and (is_healed or tokens[cue].role is Role.FORMER)
        if (
            values.get(at) == POSITIVE
            and not lasts
            and not {DEVICES, OTHER} & set(tokens[at].labels)
        ):
            values[at] = None


def _grant_compared(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: Values, cue: int
) -> None:
    """ "Neither effusion has changed" denies the change, and takes the effusions for granted."""
    verb = following(kinds, cue, _PHRASE | {Kind.OR, Kind.AT, Kind.COMMA})
    if kinds[verb] in VERBS:
        predicate = following(kinds, verb, (Kind.WORD,))
        if (
            kinds[predicate] in _CHANGES | GONE | {Kind.LARGE}
            and tokens[predicate].role is not Role.LASTS
        ):
            values.update({at: POSITIVE for at in range(cue, verb) if kinds[at] is Kind.FINDING})


def _repeat_removal(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: Values, cue: int
) -> None:
    """ "The drain is out, as is the tube.\""""
    if kinds[preceding(kinds, cue, (Kind.COMMA, Kind.AND, Kind.WORD))] in _MISSING:
        end = following(kinds, cue, _PHRASE | {Kind.AND})
        if kinds[end] not in VERBS and not _CHANGES & set(kinds[cue:end]):
            values.update({at: NEGATIVE for at in range(cue, end) if kinds[at] is Kind.FINDING})


def _doubt_question(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: Values, cue: int
) -> range:
    """Doubt the findings of the clause after "unclear whether", and give its places.

    "The" takes a finding for granted, so "whether the nodule is new" doubts only its age.
    """
    end = cue + 1 + (tokens[cue + 1].role is Role.THERE)
    if kinds[end] is Kind.COMMA:  # whether, in addition, there is
        end = min(following(kinds, end, _PLACE) + 2, len(kinds) - 1)
    while end < min(cue + REACH, len(kinds) - 1) and not _ends_question(tokens, kinds, end):
        end += 1
    clause = range(cue, end)
    nouns = [at for at in clause if at in values]
    for at in nouns:
        start = preceding(kinds, at, MODIFIERS)
        is_known = {Kind.THE, Kind.STILL} & set(kinds[start:at]) and kinds[
            start - 1
        ] is not Kind.EVIDENCE
        is_listed = kinds[start] in SEPARATORS and values.get(start - 1) == POSITIVE
        is_known = is_known or (is_listed and Kind.DETAIL not in kinds[start:at])
        is_granted = (
            is_known and kinds[at] is Kind.FINDING and not _asks_if_there(tokens, kinds, at, end)
        )
        values[at] = POSITIVE if is_granted else UNCERTAIN
    if not nouns and _asks_if_there(tokens, kinds, cue, end):
        values.update(dict.fromkeys(_topic(tokens, kinds, cue), UNCERTAIN))
    return clause


def _ends_question(tokens: Sequence[Token], kinds: Sequence[Kind], index: int) -> bool:
    if kinds[index] in (Kind.COMMA, Kind.AND):
        after = following(kinds, index, _PHRASE)
        return kinds[after] in VERBS or kinds[after] in (Kind.NO, Kind.WITHOUT, Kind.WITH)
    return kinds[index] is Kind.BREAK and not (
        tokens[index].role is Role.THERE and kinds[index - 1] is Kind.OR
    )


def _asks_if_there(tokens: Sequence[Token], kinds: Sequence[Kind], subject: int, end: int) -> bool:
    """Whether the predicate is about being there at all, as "persists" and "has resolved" are."""
    at = following(kinds, subject, (*_PLACE, *VERBS, Kind.PRIOR))
    if kinds[at] is Kind.SEEN and kinds[at + 1] is Kind.PRIOR:
        return kinds[at - 1] not in VERBS and _asks_if_there(tokens, kinds, at, end)
    lasts = any(token.role is Role.LASTS for token in tokens[subject : min(at + 1, end)])
    return lasts or (at < end and kinds[at] in _MISSING | {Kind.SEEN})
