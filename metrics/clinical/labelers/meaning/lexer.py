"""A sentence becomes tokens: the longest known phrase at each word, then cues made of two parts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from metrics.clinical.labelers.meaning.tokens import DEVICES, PLAIN, Kind, Token
from metrics.clinical.labelers.meaning.words import CUES, FINDINGS, STEMS, STRUCTURES, THINGS

_STEM = re.compile("|".join(sorted(STEMS.split(), key=len, reverse=True)))
# The final s is no plural, or it tells a singular verb from a plural or a command.
_KEPT = {"rules", "excludes", "appears", "seems", "looks", "measures", "theres", "fibrothorax"}
_LONGEST_WORD = 40


def _base(word: str) -> str:
    """One spelling for a word's forms."""
    if word in _KEPT:
        return word
    if stem := _STEM.match(word):
        return stem[0]
    if word[0].isdigit():
        return "#zero" if word == "0" else "#number"
    if word[0] in "tl" and word[1:].isdigit():
        return "#level"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-3] + "y" if word.endswith("ies") else word[:-1]
    return word


@dataclass(slots=True)
class _Node:
    """A tree of phrases, with one word on each branch."""

    tokens: tuple[Token, ...] | None = None
    after: dict[str, "_Node"] = field(default_factory=dict)


def _phrases(text: str) -> Iterator[list[str]]:
    for phrase in text.split(","):
        slots = [
            [[_base(word) for word in choice.split("_")] for choice in slot.rstrip("?").split("|")]
            + ([[]] if slot.endswith("?") else [])
            for slot in phrase.split()
        ]
        for choices in product(*slots):
            yield [word for choice in choices for word in choice]


def _tree() -> _Node:
    device = Token(Kind.FINDING, (DEVICES,))
    entries: list[tuple[str, tuple[Token, ...]]] = [
        *((text, () if kind is Kind.SKIP else (PLAIN[kind],)) for kind, text in CUES.items()),
        *((text, (Token(Kind.FINDING, labels),)) for labels, text in FINDINGS.items()),
        *((text, (Token(Kind.STRUCTURE, labels),)) for labels, text in STRUCTURES.items()),
        (THINGS, (PLAIN[Kind.THING],)),
        ("extubated|extubation|decannulated", (device, PLAIN[Kind.REMOVED])),
    ]
    root = _Node()
    for text, tokens in entries:
        for phrase in _phrases(text):
            node = root
            for word in phrase:
                node = node.after.setdefault(word, _Node())
            node.tokens = tokens
    return root


_ROOT = _tree()
_FINDINGS = tuple(
    word
    for word, node in _ROOT.after.items()
    if node.tokens and node.tokens[0].kind is Kind.FINDING
)
_UNKNOWN = (PLAIN[Kind.WORD],)


@lru_cache(maxsize=1 << 16)
def _words(word: str) -> tuple[str, ...]:
    """R2Gen's cleaning fuses "effusion/atelectasis" into one word; this puts the "or" back."""
    if 9 <= len(word) <= _LONGEST_WORD and word.startswith(_FINDINGS) and word not in _ROOT.after:
        for cut in range(len(word) - 3, 2, -1):
            first, second = _base(word[:cut]), _base(word[cut:])
            if (
                first in _FINDINGS
                and second in _ROOT.after
                and (len(word) - cut > 4 or second in _FINDINGS)
            ):
                return first, "or", second
    return (_base(word),)


def tokenize(sentence: str) -> tuple[Token, ...]:
    """The tokens of one of `layout.sentences(report)`. A run of unknown words is one token."""
    words = [base for word in sentence.split() for base in _words(word)]
    tokens: list[Token] = []
    start, count, last = 0, len(words), None
    while start < count:
        node = _ROOT.after.get(words[start])
        start = end = start + 1
        found: tuple[Token, ...] = _UNKNOWN
        while node is not None:
            if node.tokens is not None:
                found, start = node.tokens, end
            node = node.after.get(words[end]) if end < count else None
            end += 1
        if found and not (found is last is _UNKNOWN):
            tokens += found
            last = found
    return tuple(tokens)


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
    """The tokens between two BREAKs, with each cue of two parts ("not … excluded") made one."""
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
