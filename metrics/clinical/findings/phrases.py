"""A sentence becomes the labeler's tokens, mentions of findings, and descriptions of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

from metrics.clinical.findings import vocabulary
from metrics.clinical.labelers.meaning import course, lexer, mentions
from metrics.clinical.labelers.meaning.lexer import Meaning, Node
from metrics.clinical.labelers.meaning.tokens import DEVICES, OTHER, PLAIN, Kind, Token

_WORD, _THING, _BREAK = PLAIN[Kind.WORD], PLAIN[Kind.THING], PLAIN[Kind.BREAK]
_NEAR = 9  # words between a head and the word that decides what it names
_LENGTH = re.compile(
    r"(?<!\S)(?P<former>(?:from|previously|was|by|advanced|retracted|withdrawn|back|of another)"
    r" (?:measur\w+ |approximately |about |at least )?)?"
    r"(?P<numbers>(?:\d{0,3}\.?\d{1,2} ?(?:[cm]m )?(?:x|×|by|to| ) ?){0,2}\d{0,3}\.?\d{1,2})"
    r" ?(?P<unit>[cm]m|centimet\w+|millimet\w+)\b"
)


@dataclass(slots=True)
class _Head:
    """A phrase that names a finding, on its own or together with a word nearby."""

    name: str = ""
    kind: Kind = Kind.FINDING
    when: dict[str, str] = field(default_factory=dict)
    of: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Mention:
    name: str
    at: int
    """Its place among the tokens."""
    start: int
    end: int
    """Its words, with the one that decided its name."""
    value: float | None = None


class Description(NamedTuple):
    start: int
    end: int
    aspect: str
    """"zone", "size", or a key of `vocabulary.DESCRIPTIONS`."""
    value: Any


class Sentence(NamedTuple):
    words: list[str]
    tokens: list[Token]
    spans: list[tuple[int, int]]
    """The words of each token."""
    mentions: list[Mention]
    descriptions: list[Description]
    continues: bool
    """Whether it speaks of the last sentence's finding, as "The tip is in the stomach" does."""


@cache
def _names() -> Node[tuple[Token, ...] | _Head]:
    heads: dict[tuple[str, ...], _Head] = defaultdict(_Head)
    for name, term in vocabulary.TERMS.items():
        for kind, text in ((Kind.FINDING, term.words), (Kind.STRUCTURE, term.large)):
            for phrase in lexer.phrases(text):
                heads[phrase].name, heads[phrase].kind = name, kind
        for key in ("when", "of"):
            for text, nearby in getattr(term, key):
                deciding = {word: name for (word,) in lexer.phrases(nearby)}
                for phrase in lexer.phrases(text):
                    getattr(heads[phrase], key).update(deciding)
    cues = (entry for entry in lexer.entries() if not any(token.labels for token in entry[1]))
    others = ((phrase, (_THING,)) for phrase in lexer.phrases(vocabulary.NOT_FINDINGS))
    return lexer.tree(chain(cues, others, heads.items()))


@cache
def _descriptions() -> Node[list[tuple[str, str]]]:
    zones = {name: zone.words for name, zone in vocabulary.ZONES.items()}
    meanings = defaultdict(list)
    for aspect, values in {"zone": zones, **vocabulary.DESCRIPTIONS}.items():
        for value, text in values.items():
            for phrase in lexer.phrases(text):
                meanings[phrase].append((aspect, value))
    return lexer.tree(meanings.items())


def _matches(root: Node[Meaning], words: Sequence[str]) -> Iterator[tuple[int, int, Meaning]]:
    """The longest phrase at each word that no earlier phrase has taken."""
    taken, count = 0, len(words)
    for start, node in enumerate(map(root.after.get, words)):
        if node is None or start < taken:
            continue
        found, end = None, start + 1
        while node is not None:
            if node.meaning is not None:
                found, taken = node.meaning, end
            node = node.after.get(words[end]) if end < count else None
            end += 1
        if found is not None:
            yield start, taken, found


def read(written: list[str], second: int = 0) -> Sentence:
    """`second` is where a further sentence begins, if the words are of two."""
    words = [*chain.from_iterable(map(lexer.base_words, written))]
    tokens, spans, heads = _tokens(words, second)
    named = _named(words, tokens, spans, heads)
    said = [
        Description(start, end, aspect, value)
        for start, end, meanings in _matches(_descriptions(), words)
        for aspect, value in meanings
    ]
    if "#number" in words or "#zero" in words or "cm" in words:
        said = sorted([*said, *_lengths(written)])
    if named:
        values = _values(tuple(tokens))
        for mention in named:
            mention.value = values.get(tokens[mention.at])
    is_about = any(each.aspect in ("tip", "position") for each in said)
    continues = not any(tokens[each.at].kind is Kind.FINDING for each in named) and (
        is_about or course.continues(tokens)
    )
    return Sentence(words, tokens, spans, named, said, continues)


def _tokens(
    words: list[str], second: int
) -> tuple[list[Token], list[tuple[int, int]], dict[int, _Head]]:
    """As the labeler's tokens, with a THING in the place of each head."""
    tokens: list[Token] = []
    spans: list[tuple[int, int]] = []
    heads: dict[int, _Head] = {}
    done = 0
    for start, end, found in _matches(_names(), [*words, "#end"]):
        if done <= second <= start and second:
            tokens.append(_BREAK)
            spans.append((second, second))
        if start > done and not (tokens and tokens[-1] is _WORD):
            tokens.append(_WORD)
            spans.append((done, start))
        if isinstance(found, _Head):
            heads[len(tokens)], found = found, (_THING,)
        for token in found:
            tokens.append(token)
            spans.append((start, end))
        done = end
    if done < len(words):
        tokens.append(_WORD)
        spans.append((done, len(words)))
    return tokens, spans, heads


def _named(
    words: list[str], tokens: list[Token], spans: list[tuple[int, int]], heads: dict[int, _Head]
) -> list[Mention]:
    """Decide what each head names, and put its token in place."""
    found = {at: Mention(head.name, at, *spans[at]) for at, head in heads.items()}
    kinds = {at: head.kind for at, head in heads.items()}
    for at, head in heads.items():
        if at not in found or not (head.when or head.of):
            continue
        nearby = [*_nearby(words, tokens, spans, found, at, head)]
        if nearby:
            _, word, other, name = min(nearby)
            mention = found[at]
            mention.name, kinds[at] = name, Kind.FINDING
            if words[word] in head.when:
                mention.start, mention.end = min(mention.start, word), max(mention.end, word + 1)
                if other != at and found.pop(other, None):  # "calcified", in "calcified granuloma"
                    tokens[other] = _WORD
    named = [mention for mention in found.values() if mention.name]
    names = [mention.name for mention in named]
    for number, mention in enumerate(named):
        labels = (str(names.index(mention.name)), *_treated_as(mention.name))
        tokens[mention.at] = _token(kinds[mention.at], labels, number)
    return named


def _nearby(
    words: list[str],
    tokens: list[Token],
    spans: list[tuple[int, int]],
    found: dict[int, Mention],
    at: int,
    head: _Head,
) -> Iterator[tuple[int, int, int, str]]:
    """The distance, place and token of each word that decides a head's name, and that name."""
    start, end = spans[at]
    for step in (-1, 1):
        is_own, cost = True, 0
        for other in range(at + step, len(tokens) if step > 0 else -1, step):
            kind = tokens[other].kind
            if kind is Kind.BREAK or max(spans[other][0] - end, start - spans[other][1]) > _NEAR:
                break
            if kind in (Kind.AND, Kind.OR, Kind.WITH, Kind.COMMA, Kind.NO, Kind.WITHOUT):
                cost += 2
                is_own = is_own and kind is Kind.COMMA
            for word in range(*spans[other]):
                name = (is_own and head.when.get(words[word])) or head.of.get(words[word])
                if name and not {"non", "not"} & set(words[max(word - 2, 0) : word]):
                    yield max(start - word, word + 1 - end) + cost, word, other, name
            is_own = is_own and other not in found


@cache
def _treated_as(name: str) -> tuple[str, ...]:
    """The labeler's label whose rules hold for a finding: a device is removed, a scar lasts."""
    if vocabulary.is_device(name):
        return (DEVICES,)
    if "fracture" in vocabulary.lineage(name):
        return ("Fracture",)
    return (OTHER,) if vocabulary.TERMS[name].lasts else ()


@lru_cache(maxsize=1 << 12)
def _token(kind: Kind, labels: tuple[str, ...], number: int) -> Token:
    """A sentence's mentions each have their own token, which other sentences use again."""
    return Token(kind, labels)


@lru_cache(maxsize=1 << 16)
def _values(tokens: tuple[Token, ...]) -> dict[Token, float]:
    return dict(mentions(tokens))


def _lengths(written: list[str]) -> Iterator[Description]:
    """Today's lengths in millimetres, and not an earlier one or how far to move a tube."""
    text = " ".join(written)
    for match in _LENGTH.finditer(text):
        if not match["former"]:
            longest = max(map(float, re.findall(r"\d*\.?\d+", match["numbers"])))
            start, end = (text.count(" ", 0, edge) for edge in match.span())
            scale = 10 if match["unit"][0] == "c" else 1
            yield Description(start, end + 1, "size", round(longest * scale, 1))
