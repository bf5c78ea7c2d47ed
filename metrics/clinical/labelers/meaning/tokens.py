"""What a word or phrase does in a sentence. The rules see these kinds, and never the words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

OTHER = "Other"
"""An abnormality with no column of its own: it only cancels No Finding."""
CONGESTION = "Congestion"
"""A sign of edema, which stands for it where the report does not speak of edema itself."""
DEVICES = "Support Devices"
REACH = 40
"""How many tokens a rule looks ahead or back, which keeps the time linear on endless sentences."""


class Kind(IntEnum):
    # Nouns
    FINDING = auto()
    STRUCTURE = auto()  # the heart or mediastinum: a finding or not by what is said of it
    THING = auto()  # lungs, shift, process
    TIP = auto()  # a part of a device, which can be out of sight while the device is there
    ONE = auto()  # "a small one": the finding that was named last
    FAULT = auto()  # kink, complication
    # Cues for what follows
    NO = auto()
    WITHOUT = auto()
    NOT = auto()
    RESOLUTION = auto()  # resolution of
    REMOVAL = auto()  # removal of
    MAYBE = auto()
    HINT = auto()  # concerning for: doubt, unless its subject is denied
    ASK = auto()  # history of, evaluate for, if: nothing is said of this image
    # Cues for what precedes
    DENIED = auto()
    DOUBTED = auto()
    PROPOSED = auto()  # is recommended
    MISSABLE = auto()  # could be missed: a remark on the method
    UNASSESSED = auto()
    # Cues for either side
    ABSENT = auto()
    RESOLVED = auto()
    REMOVED = auto()
    UNEXCLUDED = auto()
    # Parts that make a cue together with a neighbour
    SEEN = auto()
    EXCLUDE = auto()
    EXCLUDED = auto()
    ASSESS = auto()
    HARD = auto()
    PARTLY = auto()
    CHANGE = auto()
    PRIOR = auto()
    # Descriptions
    STILL = auto()  # stable, persistent, improved: the finding is there
    GRADE = auto()  # mild, moderate: words that a list of denials does not use
    DETAIL = auto()  # left, small, a: words that it seldom uses
    SURE = auto()  # definite: ends a doubt, and not a denial
    GROWN = auto()
    LARGE = auto()
    NORMAL = auto()
    BORDERLINE = auto()
    FINE = auto()  # clear, intact
    # Grammar
    IS = auto()  # a verb in the singular
    ARE = auto()
    SHOWS = auto()
    LINK = auto()  # consistent with, due to
    EVIDENCE = auto()
    THE = auto()
    OF = auto()
    AT = auto()  # any other preposition
    WITH = auto()
    AND = auto()
    OR = auto()
    COMMA = auto()
    COLON = auto()
    BREAK = auto()  # ends every scope
    WORD = auto()  # any other word
    SKIP = auto()  # a word that changes nothing, and is dropped


class Role(IntEnum):
    """What sets some words apart from the rest of their kind, for the rules that need to know."""

    NONE = 0
    # Time
    PAST = auto()  # was, had
    RELATIVE = auto()  # which had: "which had resolved" is said of what has come back
    HISTORY = auto()  # history of
    FORMER = auto()  # previous
    AGO = auto()  # last year
    OLD = auto()  # healed
    AFTER = auto()
    BACK = auto()  # has recurred, recurrence, recurrent
    AGAIN = auto()
    LASTS = auto()  # persists: says that the finding is there, and not how it has changed
    ANY = auto()  # gone: unlike "resolved", it is also said of a device
    NO_LONGER = auto()
    PART = auto()  # one of: the others stay
    # Comparison
    THAN = auto()
    AS = auto()
    NEITHER = auto()
    SIZE = auto()  # not large: normal for the heart, and still a finding for an effusion
    LIKEWISE = auto()  # as is
    # Questions
    UNSURE = auto()  # unclear
    WHETHER = auto()
    IF = auto()
    THAT = auto()
    # Subjects
    IT = auto()
    THERE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Token:
    """Tokens compare by identity, so that a tuple of them is a cheap key for a cache."""

    kind: Kind
    labels: tuple[str, ...] = ()
    role: Role = Role.NONE


Values = dict[int, float | None]
"""By a token's place in its sentence, its value; None where nothing is said of this image."""

PLAIN = {kind: Token(kind) for kind in Kind}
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
    return next((at for at in range(index + 1, last) if kinds[at] not in skipped), last)


def preceding(kinds: Sequence[Kind], index: int, skipped: Collection[Kind] = ()) -> int:
    """The same as `following`, backwards."""
    first = max(index - REACH, 0)
    return next((at for at in range(index - 1, first, -1) if kinds[at] not in skipped), first)
