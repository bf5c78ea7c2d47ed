"""A sentence becomes tokens: the longest known phrase at each word, then cues made of two parts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from metrics.clinical.labelers.meaning import findings
from metrics.clinical.labelers.meaning.cues import CUES
from metrics.clinical.labelers.meaning.tokens import DEVICES, PLAIN, Kind, Token

_STEM = re.compile("|".join(sorted(findings.STEMS.split(), key=len, reverse=True)))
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
        *((text, (Token(Kind.FINDING, labels),)) for labels, text in findings.FINDINGS.items()),
        *((text, (Token(Kind.STRUCTURE, labels),)) for labels, text in findings.STRUCTURES.items()),
        (findings.THINGS, (PLAIN[Kind.THING],)),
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
