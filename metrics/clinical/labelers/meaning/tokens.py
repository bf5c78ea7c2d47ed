"""What a word or phrase does in a sentence. The rules see these kinds, and never the words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

OTHER = "Other"
"""An abnormality with no column of its own: it only cancels No Finding."""
CONGESTION = "Congestion"
"""A sign of edema, which stands for it where the report does not speak of edema itself."""
DEVICES = "Support Devices"
REACH = 40
"""How many tokens a rule looks ahead or back, which keeps the time linear on endless sentences."""


class _Constants(int):
    """Numbers a subclass's annotated names from 0. An `IntEnum` would do, but Python 3.11 takes
    four times as long to look up its members, and the rules do little else."""

    def __init_subclass__(cls) -> None:
        for number, name in enumerate(cls.__annotations__):
            setattr(cls, name, cls(number))

    def __repr__(self) -> str:
        return list(type(self).__annotations__)[self]


class Kind(_Constants):
    # Nouns
    FINDING: "Kind"
    STRUCTURE: "Kind"  # the heart or mediastinum: a finding or not by what is said of it
    THING: "Kind"  # lungs, shift, process
    TIP: "Kind"  # a part of a device, which can be out of sight while the device is there
    ONE: "Kind"  # "a small one": the finding that was named last
    FAULT: "Kind"  # kink, complication
    # Cues for what follows
    NO: "Kind"
    WITHOUT: "Kind"
    NOT: "Kind"
    RESOLUTION: "Kind"  # resolution of
    REMOVAL: "Kind"  # removal of
    MAYBE: "Kind"
    HINT: "Kind"  # concerning for: doubt, unless its subject is denied
    ASK: "Kind"  # history of, evaluate for, if: nothing is said of this image
    # Cues for what precedes
    DENIED: "Kind"
    DOUBTED: "Kind"
    PROPOSED: "Kind"  # is recommended
    MISSABLE: "Kind"  # could be missed: a remark on the method
    UNASSESSED: "Kind"
    # Cues for either side
    ABSENT: "Kind"
    RESOLVED: "Kind"
    REMOVED: "Kind"
    UNEXCLUDED: "Kind"
    # Parts that make a cue together with a neighbour
    SEEN: "Kind"
    EXCLUDE: "Kind"
    EXCLUDED: "Kind"
    ASSESS: "Kind"
    HARD: "Kind"
    PARTLY: "Kind"
    CHANGE: "Kind"
    PRIOR: "Kind"
    # Descriptions
    STILL: "Kind"  # stable, persistent, improved: the finding is there
    GRADE: "Kind"  # mild, moderate: words that a list of denials does not use
    DETAIL: "Kind"  # left, small, a: words that it seldom uses
    SURE: "Kind"  # definite: ends a doubt, and not a denial
    GROWN: "Kind"
    LARGE: "Kind"
    NORMAL: "Kind"
    BORDERLINE: "Kind"
    FINE: "Kind"  # clear, intact
    # Grammar
    IS: "Kind"  # a verb in the singular
    ARE: "Kind"
    SHOWS: "Kind"
    LINK: "Kind"  # consistent with, due to
    EVIDENCE: "Kind"
    THE: "Kind"
    OF: "Kind"
    AT: "Kind"  # any other preposition
    WITH: "Kind"
    AND: "Kind"
    OR: "Kind"
    COMMA: "Kind"
    COLON: "Kind"
    BREAK: "Kind"  # ends every scope
    WORD: "Kind"  # any other word
    SKIP: "Kind"  # a word that changes nothing, and is dropped


class Role(_Constants):
    """What sets some words apart from the rest of their kind, for the rules that need to know."""

    NONE: "Role"
    # Time
    PAST: "Role"  # was, had
    RELATIVE: "Role"  # which had: "which had resolved" is said of what has come back
    HISTORY: "Role"  # history of
    FORMER: "Role"  # previous
    AGO: "Role"  # last year
    OLD: "Role"  # healed
    AFTER: "Role"
    BACK: "Role"  # has recurred, recurrence, recurrent
    AGAIN: "Role"
    LASTS: "Role"  # persists: says that the finding is there, and not how it has changed
    ANY: "Role"  # gone: unlike "resolved", it is also said of a device
    NO_LONGER: "Role"
    PART: "Role"  # one of: the others stay
    # Comparison
    THAN: "Role"
    AS: "Role"
    NEITHER: "Role"
    SIZE: "Role"  # not large: normal for the heart, and still a finding for an effusion
    LIKEWISE: "Role"  # as is
    # Questions
    UNSURE: "Role"  # unclear
    WHETHER: "Role"
    IF: "Role"
    THAT: "Role"
    # Subjects
    IT: "Role"
    THERE: "Role"


@dataclass(frozen=True, slots=True, eq=False)
class Token:
    """Tokens compare by identity, so that a tuple of them is a cheap key for a cache."""

    kind: Kind
    labels: tuple[str, ...] = ()
    role: Role = Role.NONE


Values = dict[int, float | None]
"""By a token's place in its sentence, its value; None where nothing is said of this image."""

KINDS = frozenset(getattr(Kind, name) for name in Kind.__annotations__)
PLAIN = {kind: Token(kind) for kind in KINDS}
NOUNS = frozenset({Kind.FINDING, Kind.STRUCTURE, Kind.THING, Kind.TIP, Kind.FAULT})
VERBS = frozenset({Kind.IS, Kind.ARE, Kind.SHOWS})
DENIALS = frozenset({Kind.NO, Kind.WITHOUT, Kind.NOT})
GONE = frozenset({Kind.RESOLUTION, Kind.RESOLVED, Kind.REMOVAL, Kind.REMOVED})
SEPARATORS = frozenset({Kind.COMMA, Kind.AND, Kind.OR, Kind.WITH})
MODIFIERS = frozenset(
    {Kind.WORD, Kind.STILL, Kind.GRADE, Kind.DETAIL, Kind.GROWN, Kind.LARGE, Kind.THE}
    | {Kind.PRIOR, Kind.PARTLY, Kind.BORDERLINE, Kind.SURE}
)


def following(kinds: Sequence[Kind], index: int, skipped: Collection[Kind] = ()) -> int:
    """The place of the first token after `index` that is not of a skipped kind.

    `kinds` begins and ends with a BREAK, so there always is one.
    """
    last = min(index + REACH, len(kinds) - 1)
    for at in range(index + 1, last):
        if kinds[at] not in skipped:
            return at
    return last


def preceding(kinds: Sequence[Kind], index: int, skipped: Collection[Kind] = ()) -> int:
    """The same as `following`, backwards."""
    first = max(index - REACH, 0)
    for at in range(index - 1, first, -1):
        if kinds[at] not in skipped:
            return at
    return first
