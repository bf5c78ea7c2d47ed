"""A sentence becomes tokens: the longest known phrase at each word, then cues made of two parts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, product
from typing import Generic, TypeVar

from msgspec import Struct

from metrics.clinical.labelers.meaning.tokens import DENIALS, GONE, PLAIN, Kind, Role, Token
from metrics.clinical.labelers.meaning.words import (
    COMPOUNDS,
    CUES,
    FINDINGS,
    ROLES,
    STEMS,
    STRUCTURES,
    THINGS,
)

Meaning = TypeVar("Meaning")

_STEM = re.compile("|".join(sorted(STEMS.split(), key=len, reverse=True)))
# The final s is no plural, or it tells a singular verb from a plural or a command.
_KEPT = {"rules", "excludes", "appears", "seems", "looks", "measures", "theres", "fibrothorax"}
_LONGEST_WORD = 40
_MARKED = {Token(kind, role=role): text for (kind, role), text in ROLES.items()}


@lru_cache(maxsize=1 << 12)
def _base(word: str) -> str:
    """One spelling for a word's forms."""
    if word in _KEPT:
        return word
    if stem := _STEM.match(word):
        return stem[0]
    if word[0].isdigit():
        if len(word) == 4 and word.startswith(("19", "20")):
            return "#year"
        return "#zero" if word == "0" else "#number"
    if word[0] in "tl" and word[1:].isdigit():
        return "#level"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-3] + "y" if word.endswith("ies") else word[:-1]
    return word


class Node(Struct, Generic[Meaning], gc=False):
    """A tree of phrases, with one word on each branch."""

    meaning: Meaning | None = None
    after: dict[str, "Node[Meaning]"] = {}


@cache
def phrases(text: str) -> list[tuple[str, ...]]:
    """Each phrase that a text in the notation of `words` stands for."""
    found = []
    for phrase in filter(str.strip, text.split(",")):
        slots = [
            [tuple(map(_base, choice.split("_"))) for choice in slot.rstrip("?").split("|")]
            + ([()] if slot.endswith("?") else [])
            for slot in phrase.split()
        ]
        found += [sum(choices, ()) for choices in product(*slots)]
    return found


def tree(entries: Iterable[tuple[Sequence[str], Meaning]]) -> Node[Meaning]:
    """Of two entries for one phrase, the later one counts."""
    root: Node[Meaning] = Node()
    for phrase, meaning in entries:
        node = root
        for word in phrase:
            node = node.after.get(word) or node.after.setdefault(word, Node())
        node.meaning = meaning
    return root


def entries(
    findings: Iterable[tuple[str, tuple[Token, ...]]] = (),
) -> Iterator[tuple[tuple[str, ...], tuple[Token, ...]]]:
    """The tokens of each cue's phrases, and of these findings' phrases."""
    texts = [
        *((text, () if kind is Kind.SKIP else (PLAIN[kind],)) for kind, text in CUES.items()),
        *findings,
        (THINGS, (PLAIN[Kind.THING],)),
        *((text, (token,)) for token, text in _MARKED.items()),
        *COMPOUNDS.items(),
    ]
    return ((phrase, tokens) for text, tokens in texts for phrase in phrases(text))


_ROOT = tree(
    entries(
        (text, (Token(kind, labels),))
        for kind, names in ((Kind.FINDING, FINDINGS), (Kind.STRUCTURE, STRUCTURES))
        for labels, text in names.items()
    )
)
_FINDINGS = tuple(
    word
    for word, node in _ROOT.after.items()
    if node.meaning and node.meaning[0].kind is Kind.FINDING
)
_UNKNOWN = (PLAIN[Kind.WORD],)


@lru_cache(maxsize=1 << 16)
def base_words(word: str) -> tuple[str, ...]:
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
    words = [*chain.from_iterable(map(base_words, sentence.split())), "#end"]
    tokens: list[Token] = []
    start, count, last = 0, len(words) - 1, None
    while start < count:
        node = _ROOT.after.get(words[start])
        start = end = start + 1
        found: tuple[Token, ...] = _UNKNOWN
        while node is not None:
            if node.meaning is not None:
                found, start = node.meaning, end
            node = node.after.get(words[end]) if end <= count else None
            end += 1
        if found and not (found is last is _UNKNOWN):
            tokens += found
            last = found
    return tuple(tokens)


_EXCLUDE = (Kind.EXCLUDE, Kind.EXCLUDED)
# The first part, the second part, and what they mean together. An unknown word may come between.
_LOOSE = [
    ((Kind.NOT, Kind.HARD), _EXCLUDE, Kind.UNEXCLUDED),
    ((Kind.NOT, Kind.HARD), (Kind.ASSESS,), Kind.UNASSESSED),
    ((Kind.NOT,), (Kind.SEEN,), Kind.DENIED),
    ((Kind.NOT,), (Kind.GROWN, Kind.STILL), Kind.STILL),
    ((Kind.NOT,), (Kind.SHOWS, Kind.LINK, Kind.HINT), Kind.NO),
]
# These must be neighbours.
_TIGHT = [
    ((Kind.PARTLY,), tuple(GONE), Kind.STILL),
    ((Kind.NO,), (Kind.EXCLUDED,), Kind.UNEXCLUDED),
    ((Kind.NO, Kind.WITHOUT), (Kind.PARTLY, Kind.SURE), Kind.NO),
    ((Kind.OR,), (Kind.REMOVED,), Kind.STILL),  # advice: to be advanced or removed
    ((Kind.PARTLY,), (Kind.PARTLY,), Kind.PARTLY),
    ((Kind.NOT,), (Kind.PARTLY,), Kind.HARD),
    ((Kind.NOT,), (Kind.IS, Kind.ARE), Kind.NOT),
    ((Kind.NOT,), (Kind.GRADE,), Kind.NOT),
    ((Kind.NOT,), (Kind.PRIOR,), Kind.STILL),
    ((Kind.NOT,), (Kind.NORMAL,), Kind.LARGE),
    ((Kind.NOT,), (Kind.MAYBE,), Kind.DENIED),
    ((Kind.HARD,), (Kind.SEEN, Kind.SHOWS, Kind.CHANGE, *GONE), Kind.STILL),
    ((Kind.DENIED, Kind.ABSENT), (Kind.PRIOR,), Kind.STILL),
    ((Kind.MAYBE,), (Kind.SEEN, Kind.RESOLVED, Kind.REMOVED), Kind.DOUBTED),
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
_APART[Kind.NOT, Kind.LARGE] = _TOGETHER[Kind.NOT, Kind.LARGE] = Token(Kind.NORMAL, role=Role.SIZE)

_WHETHER = Token(Kind.BREAK, role=Role.WHETHER)
_NEAR = 10
_DEGREES = {Kind.WORD, Kind.GRADE, Kind.PARTLY, Kind.SURE}
_BEFORE_CHANGE = _DEGREES | {Kind.EVIDENCE, Kind.OF, Kind.IS, Kind.ARE, Kind.SHOWS}
_DENIABLE = GONE | {Kind.CHANGE}
_OPENING = (Role.WHETHER, Role.IF, Role.THAT)
_REWRITING = {
    token
    for token in (*PLAIN.values(), *_MARKED)
    if token.kind in _DENIABLE or token.role in (*_OPENING, Role.THAN, Role.AS)
}
_ONE = PLAIN[Kind.ONE]
_BEFORE_GAP, _AFTER_GAP = {Kind.DETAIL, Kind.IS, Kind.ARE}, {Kind.SEEN, Kind.STILL}
_KNOWING = {Kind.ASSESS, Kind.FINE, Kind.SURE}


def _without_denied_changes(tokens: Sequence[Token]) -> list[Token]:
    """ "No sign of improvement", "no more dense than" and "not as large" deny a change, and so say
    that the finding is still there. "Which had resolved" implies as much."""
    kept = list(tokens)
    for index, token in enumerate(tokens):
        if token.kind in _DENIABLE:
            between = _BEFORE_CHANGE
        elif token.role is Role.THAN:
            between = _DEGREES | {Kind.LARGE, Kind.SEEN, Kind.IS, Kind.ARE}
        elif token.role is Role.AS:
            between = {Kind.WORD, Kind.PARTLY, Kind.IS, Kind.ARE}
        else:
            continue
        for at in range(index - 1, max(index - _NEAR, -1), -1):
            is_aside = tokens[at].kind is Kind.COMMA and tokens[at + 1].kind is Kind.PRIOR
            if token.kind is Kind.RESOLVED and (is_aside or tokens[at].role is Role.RELATIVE):
                ends = index + 1 == len(tokens) or tokens[index + 1].kind is Kind.COMMA
                kept[index] = PLAIN[Kind.STILL] if ends or not is_aside else token
            elif tokens[at].kind in DENIALS:
                kept[at] = PLAIN[Kind.STILL]
                kept[index] = PLAIN[Kind.STILL if between is _BEFORE_CHANGE else Kind.WORD]
            if tokens[at].kind not in between and tokens[at].kind is not Kind.PRIOR:
                break
    return kept


def _with_open_questions(tokens: Sequence[Token]) -> list[Token]:
    """ "It is hard to say if" becomes one token. "If" alone is a condition, and "to see whether"
    a request, and neither says anything of this image."""
    kept: list[Token] = []
    for token in tokens:
        if token.role in _OPENING:
            if (start := _doubt_before(kept, token.role)) is not None:
                kept[start:], token = [], _WHETHER
            elif token.role is Role.WHETHER:
                is_request = kept and kept[-1].kind in (
                    Kind.ASK,
                    Kind.ASSESS,
                    Kind.SHOWS,
                    Kind.PARTLY,
                )
                token = PLAIN[Kind.ASK] if is_request else _WHETHER
        kept.append(token)
    return kept


def _doubt_before(tokens: Sequence[Token], opener: Role) -> int | None:
    """Where words such as "unclear" or "cannot tell" begin, if they lead up to the last token."""
    passed: set[Kind] = set()
    for at in range(
        len(tokens) - 1, max(len(tokens) - (5 if opener is Role.THAT else _NEAR), -1), -1
    ):
        token = tokens[at]
        if token.role is Role.UNSURE or token is _WHETHER:
            return at
        if token.kind in (Kind.NOT, Kind.HARD):
            is_dummy = at > 0 and Role.IT in (tokens[at - 1].role, tokens[at - 2].role)
            knows = (
                passed & _KNOWING or (Kind.SEEN in passed and is_dummy) or opener is Role.WHETHER
            )
            return at if knows and (is_dummy or Kind.COMMA not in passed) else None
        if token.labels or token.kind is Kind.BREAK:
            break
        passed.add(token.kind)
    return None


def joined(tokens: Sequence[Token]) -> list[Token]:
    """The tokens between two BREAKs, with each cue of two parts ("not … excluded") made one."""
    kept = [PLAIN[Kind.BREAK]]
    named = PLAIN[Kind.WORD]
    if not _REWRITING.isdisjoint(tokens):
        tokens = _without_denied_changes(_with_open_questions(tokens))
    for token in tokens:
        last = kept[-1].kind
        if token.labels:
            named = token if token.kind is Kind.FINDING else named
        elif token is _ONE:
            # "A small one" and "…, and the lower one", but not "than the last one".
            is_subject = _begin_clause(kept, (Kind.THE, Kind.WORD))
            token = (
                named
                if is_subject or last in (Kind.DETAIL, Kind.GRADE, Kind.LARGE)
                else PLAIN[Kind.WORD]
            )
        elif last in _BEFORE_GAP and token.kind in _AFTER_GAP:
            # "The left drain is out, but the right remains" leaves out its noun.
            gap = len(kept) - (last is not Kind.DETAIL)
            if _begin_clause(kept[max(gap - 3, 0) : gap], (Kind.THE, Kind.DETAIL)):
                kept.insert(gap, named)
        elif len(kept) == 1 and token.kind is Kind.ASSESS:
            token = PLAIN[Kind.ASK]  # a command
        if last is Kind.DENIED and token.role is Role.AGO:
            token = PLAIN[Kind.PRIOR]
        if both := _TOGETHER.get((last, token.kind)):
            kept[-1] = both
        elif last is Kind.WORD and (both := _APART.get((kept[-2].kind, token.kind))):
            kept[-2:] = [both]
        else:
            kept.append(token)
    return [*kept, PLAIN[Kind.BREAK]]


def _begin_clause(tokens: Sequence[Token], kinds: tuple[Kind, Kind]) -> bool:
    """Whether the last two tokens are of these kinds, and the first of their clause."""
    joint, *last = (token.kind for token in tokens[-3:])
    return tuple(last) == kinds and joint in (Kind.BREAK, Kind.AND, Kind.COMMA)
