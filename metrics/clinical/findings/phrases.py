"""A sentence becomes the labeler's tokens, mentions of findings, and descriptions of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from msgspec import Struct

from metrics.clinical.findings import vocabulary
from metrics.clinical.labelers.meaning import course, lexer, mentions
from metrics.clinical.labelers.meaning.lexer import Meaning, Node
from metrics.clinical.labelers.meaning.tokens import DEVICES, GONE, OTHER, PLAIN, Kind, Role, Token
from metrics.clinical.labels import NEGATIVE

_WORD, _THING, _BREAK = PLAIN[Kind.WORD], PLAIN[Kind.THING], PLAIN[Kind.BREAK]
_IT = Token(Kind.WORD, role=Role.IT)
_REFERRING = {"this", "these", "it", "they", "finding", "appearance", "differential"}
_GUESSES = {Kind.LINK, Kind.HINT, Kind.MAYBE}
SIZES = {Kind.LARGE, Kind.NORMAL, Kind.GROWN, Kind.BORDERLINE}
_ABNORMAL = SIZES - {Kind.NORMAL} | {Kind.NOT, Kind.FINDING}
_AROUND_LIST = {Kind.BREAK, Kind.WORD, Kind.IS, Kind.ARE, Kind.SEEN}
_ITEMS = {
    Kind.FINDING,
    Kind.THING,
    Kind.WORD,
    Kind.OR,
    Kind.COMMA,
    Kind.EVIDENCE,
    Kind.OF,
    Kind.SURE,
}
_WITHIN_DEVICE = {Kind.WITH, Kind.WORD, Kind.IS, Kind.SEEN}
_APART = {Kind.AND, Kind.OR, Kind.WITH, Kind.COMMA, Kind.NO, Kind.WITHOUT}
_NEAR = 9  # words between a head and the word that decides what it names
_LENGTH = re.compile(
    r"(?<!\S)(?P<former>(?:from|previously|was|by|advanced|retracted|withdrawn|back|of another)"
    r" (?:measur\w+ |approximately |about |at least )?)?"
    r"(?P<numbers>(?:\d{0,3}\.?\d{1,2} ?(?:[cm]m )?(?:x|×|by|to| ) ?){0,2}\d{0,3}\.?\d{1,2})"
    r" ?(?P<unit>[cm]m|centimet\w+|millimet\w+)\b"
)


class _Head(Struct):
    """A phrase that names a finding, on its own or together with a word nearby."""

    name: str = ""
    kind: Kind = Kind.FINDING
    when: dict[str, str] = {}
    of: dict[str, str] = {}
    tokens: tuple[Token, ...] = (_THING,)
    """The first stands for it where it names nothing. "Extubated" adds a cue to that."""


class Mention(Struct, gc=False):
    name: str
    kind: Kind
    at: int
    """Its place among the tokens."""
    start: int
    end: int
    """Its words, with the one that decided its name."""
    value: float | None = None


class Description(Struct, order=True, gc=False):
    start: int
    end: int
    aspect: str
    """"zone", "size", or a key of `vocabulary.DESCRIPTIONS`."""
    value: Any


class Sentence(Struct):
    written: list[str]
    words: list[str]
    """One spelling for each written word's forms."""
    tokens: list[Token]
    kinds: list[Kind]
    spans: list[tuple[int, int]]
    """The words of each token."""
    mentions: list[Mention]
    descriptions: list[Description]
    aspects: set[str]
    """Those of the descriptions."""
    is_dated: bool
    """Whether it tells of a change or of a prior study."""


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
    cues = []
    for phrase, tokens in lexer.entries():
        if phrase in heads and tokens:
            heads[phrase].tokens = tokens
        elif not (tokens and tokens[0].labels):
            cues.append((phrase, tokens))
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


def _matches(
    root: Node[Meaning], words: Sequence[str], first: int = 0
) -> list[tuple[int, int, Meaning]]:
    """The longest phrase at each word that no earlier phrase has taken, counting from `first`."""
    matches = []
    taken, ahead, openers = 0, [*words, "#end", ""], root.after
    for start, word in enumerate(words):
        if start < taken or word not in openers:
            continue
        node = openers[word]
        found = node.meaning
        taken = end = start + 1
        while ahead[end] in node.after:
            node = node.after[ahead[end]]
            end += 1
            if node.meaning is not None:
                found, taken = node.meaning, end
        if found is not None:
            matches.append((first + start, first + taken, found))
    return matches


def read(written: list[str], denials: bool, breaks: Sequence[int] = ()) -> Sentence:
    """`breaks` are the words at which further sentences begin, if the words are of several.
    Without `denials`, a sentence that can only deny something is not read to the end."""
    words = [*chain.from_iterable(map(lexer.base_words, written))]
    if len(words) > len(written):  # two words had been fused
        written = [*chain.from_iterable(map(_unfused, written))]
    tokens, spans, heads = _tokens(words, breaks)
    named = _named(words, tokens, spans, heads) if heads else []
    kinds = [token.kind for token in tokens]
    said = [
        Description(start, end, aspect, value)
        for start, end, meanings in _matches(_descriptions(), words)
        for aspect, value in meanings
    ]
    if not vocabulary.PAIRED.isdisjoint(written):
        pairs = (at for at, word in enumerate(written) if word in vocabulary.PAIRED)
        said = sorted([*said, *(Description(at, at + 1, "paired", "bilateral") for at in pairs)])
    if "#number" in words or "cm" in words:
        said = sorted([*said, *_lengths(written)])
    # A heart that cannot be assessed is uncertain to the labeler, and is no finding.
    has_size = not SIZES.isdisjoint(kinds)
    aspects = {each.aspect for each in said}
    is_dated = "change" in aspects or "compared" in aspects
    if named and (denials or is_dated or _may_state(tokens, kinds)):
        values = _values(tuple(tokens))
        for mention in named:
            if has_size or mention.kind is Kind.FINDING:
                mention.value = values.get(tokens[mention.at])
    return Sentence(written, words, tokens, kinds, spans, named, said, aspects, is_dated)


def _may_state(tokens: list[Token], kinds: list[Kind]) -> bool:
    """False of "the heart is normal", and of a plain list such as "there is no A, B or C"."""
    if _ABNORMAL.isdisjoint(kinds):
        return False
    if Kind.NO not in kinds:
        return True
    start, end = kinds.index(Kind.NO), len(kinds)
    while kinds[end - 1] in _AROUND_LIST:
        end -= 1
    is_list = _ITEMS.issuperset(kinds[start + 1 : end]) and Kind.COMMA not in kinds[: start + 2]
    is_alone = is_list and _AROUND_LIST.issuperset(kinds[:start])
    return not is_alone or any(token.role for token in tokens[start:])


def continues(sentence: Sentence) -> bool:
    """Whether a sentence goes on about the last one's finding, as "The tip is in the stomach",
    "It has grown" and "This may be pneumonia" do."""
    kinds, aspects = sentence.kinds, sentence.aspects
    is_referring = not _REFERRING.isdisjoint(sentence.words[:2])
    if Kind.FINDING in kinds:
        is_guess = is_referring and (
            "xxxx" in sentence.words or not _GUESSES.isdisjoint(kinds[: kinds.index(Kind.FINDING)])
        )
        if _is_known_device(sentence.tokens, sentence.mentions[0]):
            return True
        return (is_guess or "adjacent" in aspects) and "side" not in aspects
    if "tip" in aspects or "position" in aspects:
        return True
    if "unseen" in aspects:
        return False
    if is_referring and aspects and Kind.STRUCTURE not in kinds and Kind.THING not in kinds:
        return True
    is_elsewhere = not aspects.isdisjoint(("side", "zone")) and GONE.isdisjoint(kinds)
    return not is_elsewhere and course.continues(sentence.tokens)


def _unfused(word: str) -> tuple[str, ...]:
    return parts if len(parts := lexer.base_words(word)) > 1 else (word,)


def _tokens(
    words: list[str], breaks: Sequence[int]
) -> tuple[list[Token], list[tuple[int, int]], dict[int, _Head]]:
    """The labeler's tokens with the words of each, and by their places, the heads among them."""
    tokens: list[Token] = []
    spans: list[tuple[int, int]] = []
    heads: dict[int, _Head] = {}
    matches, start = [], 0
    for end in (*breaks, len(words)):
        matches += _matches(_names(), words[start:end], start)
        matches.append((end, end, (_BREAK,) if end < len(words) else ()))
        start = end
    done, last = 0, None
    for start, end, found in matches:
        if start > done and last is not _WORD:
            tokens.append(last := _WORD)
            spans.append((done, start))
        if isinstance(found, _Head):
            if last is _THING and len(tokens) - 1 not in heads:
                tokens[-1] = _WORD  # "rib", in "rib fracture"
            heads[len(tokens)], found = found, found.tokens
        for last in found:
            tokens.append(last)
            spans.append((start, end))
        done = end
    return tokens, spans, heads


def _named(
    words: list[str], tokens: list[Token], spans: list[tuple[int, int]], heads: dict[int, _Head]
) -> list[Mention]:
    """Decide what each head names, and put its token in place."""
    found = {at: Mention(head.name, head.kind, at, *spans[at]) for at, head in heads.items()}
    for at, head in heads.items():
        if not (head.when or head.of) or at not in found:
            continue
        if head.when.keys().isdisjoint(words) and head.of.keys().isdisjoint(words):
            continue
        if nearby := [*_nearby(words, tokens, spans, found, at, head)]:
            _, word, other, name = min(nearby)
            mention = found[at]
            mention.name, mention.kind = name, Kind.FINDING
            if words[word] in head.when:
                mention.start, mention.end = min(mention.start, word), max(mention.end, word + 1)
                if other != at and other in found:  # "calcified", in "calcified granuloma"
                    del found[other]
                    tokens[other] = _WORD
    named = [mention for mention in found.values() if mention.name]
    if len(named) > 1:
        named = _without_repeated_devices(tokens, named)
    firsts: dict[str, int] = {}
    for number, mention in enumerate(named):
        first = firsts.setdefault(mention.name, number)
        tokens[mention.at] = _token(mention.kind, _treated_as(mention.name), first, number)
    return named


def _without_repeated_devices(tokens: list[Token], named: list[Mention]) -> list[Mention]:
    """ "An IJ dialysis catheter" is one device, and so is "a port with catheter tip in the SVC".
    "The catheter" is the one named before."""
    kept = named[:1]
    for mention in named[1:]:
        last = kept[-1]
        if vocabulary.is_device(mention.name):
            if mention.at == last.at + 1 and last.name in vocabulary.lineage(mention.name):
                tokens[kept.pop().at], mention.start = _WORD, last.start
            elif mention.name in vocabulary.lineage(last.name) and (
                {token.kind for token in tokens[last.at + 1 : mention.at]} <= _WITHIN_DEVICE
                or _is_known_device(tokens, mention)
            ):
                tokens[mention.at] = _IT
                continue
        kept.append(mention)
    return kept


def _is_known_device(tokens: Sequence[Token], mention: Mention) -> bool:
    is_vague = mention.name in ("device", "catheter") and mention.end == mention.start + 1
    return is_vague and mention.at > 0 and tokens[mention.at - 1].kind is Kind.THE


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
            if kind in _APART:
                cost += 2
                is_own = is_own and kind is Kind.COMMA
            for word in range(len(words))[slice(*spans[other])]:  # a phrase may take in "#end"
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
def _token(kind: Kind, labels: tuple[str, ...], first: int, number: int) -> Token:
    """A sentence's mentions each have their own token, which other sentences use again. Those of
    one finding have the same labels, by the number of the `first` of them."""
    return Token(kind, (str(first), *labels))


@lru_cache(maxsize=1 << 16)
def _values(tokens: tuple[Token, ...]) -> dict[Token, float]:
    """Where "the left one" repeats a finding, its being there outweighs its absence."""
    values: dict[Token, float] = {}
    for token, value in mentions(tokens):
        if value != NEGATIVE or token not in values:
            values[token] = value
    return values


def _lengths(written: list[str]) -> Iterator[Description]:
    """Today's lengths in millimetres, and not an earlier one or how far to move a tube."""
    text = " ".join(written)
    for match in _LENGTH.finditer(text):
        if not match["former"]:
            longest = max(map(float, re.findall(r"\d*\.?\d+", match["numbers"])))
            start, end = (text.count(" ", 0, edge) for edge in match.span())
            scale = 10 if match["unit"][0] == "c" else 1
            yield Description(start, end + 1, "size", round(longest * scale, 1))
