"""Cues that follow their findings ("has resolved"), and findings offered as alternatives."""

from collections.abc import Iterator, Sequence

from metrics.clinical.labelers.meaning.forward import looks_forward
from metrics.clinical.labelers.meaning.tokens import (
    DEVICES,
    MODIFIERS,
    NOUNS,
    REACH,
    VERBS,
    Kind,
    Token,
    following,
    preceding,
)
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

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


def apply_cues(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: dict[int, float | None]
) -> None:
    """Change the `values` of the subjects of each such cue."""
    for index, kind in enumerate(kinds):
        if kind not in _VERDICTS or not _looks_back(kinds, index):
            continue
        for at in _subjects(kinds, index):
            device = DEVICES in tokens[at].labels
            if kind in (Kind.REMOVED, Kind.PROPOSED) and not device:
                continue
            if kind in (Kind.RESOLVED, Kind.UNASSESSED, Kind.NORMAL) and device:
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
        return after in _CLAUSE_ENDS or (after is Kind.AT and kinds[index - 1] in VERBS)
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


def doubt_alternatives(
    tokens: Sequence[Token], kinds: Sequence[Kind], values: dict[int, float | None]
) -> None:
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
