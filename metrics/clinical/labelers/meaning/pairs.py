"""Cues that are made of two parts, such as "not … excluded" and "almost … resolved"."""

from collections.abc import Sequence

from metrics.clinical.labelers.meaning.tokens import PLAIN, Kind, Token

_GONE = (Kind.RESOLVED, Kind.RESOLUTION, Kind.REMOVED, Kind.REMOVAL)
_EXCLUDE = (Kind.EXCLUDE, Kind.EXCLUDED)
# The first part, the second part, and what they mean together. An unknown word may come between.
_LOOSE = [
    ((Kind.NOT, Kind.HARD), _EXCLUDE, Kind.UNEXCLUDED),
    ((Kind.NO, Kind.WITHOUT, Kind.NOT), (Kind.CHANGE,), Kind.STILL),
    ((Kind.NOT, Kind.HARD), (Kind.ASSESS,), Kind.UNASSESSED),
    ((Kind.NOT,), (Kind.SEEN,), Kind.DENIED),
    ((Kind.NOT,), (Kind.LARGE,), Kind.NORMAL),
    ((Kind.NOT,), (*_GONE, Kind.GROWN, Kind.STILL), Kind.STILL),
    ((Kind.NOT,), (Kind.SHOWS, Kind.LINK, Kind.HINT), Kind.NO),
]
# These must be neighbours.
_TIGHT = [
    ((Kind.PARTLY, Kind.NO, Kind.WITHOUT), _GONE, Kind.STILL),
    ((Kind.NO, Kind.WITHOUT), (Kind.PARTLY, Kind.SURE), Kind.NO),
    ((Kind.OR,), (Kind.REMOVED,), Kind.STILL),  # advice: to be advanced or removed
    ((Kind.PARTLY,), (Kind.PARTLY,), Kind.PARTLY),
    ((Kind.NOT,), (Kind.PARTLY,), Kind.HARD),
    ((Kind.NOT,), (Kind.IS, Kind.ARE), Kind.NOT),
    ((Kind.NOT,), (Kind.GRADE,), Kind.NOT),
    ((Kind.NOT,), (Kind.PRIOR,), Kind.STILL),
    ((Kind.NOT,), (Kind.NORMAL,), Kind.LARGE),
    ((Kind.NOT,), (Kind.MAYBE,), Kind.DENIED),
    ((Kind.HARD,), (Kind.SEEN, Kind.SHOWS, Kind.CHANGE, *_GONE), Kind.STILL),
    ((Kind.DENIED,), (Kind.PRIOR,), Kind.STILL),
    ((Kind.MAYBE,), (Kind.SEEN, Kind.RESOLVED), Kind.DOUBTED),
    ((Kind.MAYBE,), (Kind.MAYBE, Kind.ARE), Kind.MAYBE),
    ((Kind.MAYBE,), (Kind.LINK, Kind.HINT), Kind.HINT),
    ((Kind.BORDERLINE,), (Kind.LARGE,), Kind.LARGE),
    ((Kind.BORDERLINE,), (Kind.NORMAL,), Kind.NORMAL),
]


def _table(
    rules: Sequence[tuple[Sequence[Kind], Sequence[Kind], Kind]],
) -> dict[tuple[Kind, Kind], Token]:
    return {(a, b): PLAIN[both] for firsts, seconds, both in rules for a in firsts for b in seconds}


_APART, _TOGETHER = _table(_LOOSE), _table(_LOOSE + _TIGHT)


def joined(tokens: Sequence[Token]) -> list[Token]:
    """The tokens with each such pair made one, between two BREAKs."""
    kept = [PLAIN[Kind.BREAK]]
    named = PLAIN[Kind.WORD]
    for token in tokens:
        last = kept[-1].kind
        if token.kind is Kind.FINDING:
            named = token
        elif token.kind is Kind.ONE:
            token = named if last in (Kind.DETAIL, Kind.GRADE, Kind.LARGE) else PLAIN[Kind.WORD]
        if token.kind is Kind.ASSESS and len(kept) == 1:
            token = PLAIN[Kind.ASK]  # a command
        if both := _TOGETHER.get((last, token.kind)):
            kept[-1] = both
        elif last is Kind.WORD and (both := _APART.get((kept[-2].kind, token.kind))):
            kept[-2:] = [both]
        else:
            kept.append(token)
    return [*kept, PLAIN[Kind.BREAK]]
