"""Every way in which the words and phrases of a prediction match those of its reference."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, product, repeat

import numpy as np

from metrics.text.meteor.language import senses
from metrics.text.meteor.search import (
    EXACT,
    PARAPHRASE,
    STEM,
    SYNONYM,
    TOO_LARGE,
    Ints,
    Matches,
    MeteorError,
    ranges,
)
from metrics.text.meteor.stemmer import stem

MOST_MATCHES = 5_000_000
_REVERSED = PARAPHRASE + 1  # a paraphrase that is listed under the prediction's phrase


class Matcher:
    """Finds the matches between any two of some texts, which are named by their numbers.

    A unit is a word of the texts, or a phrase of theirs that has a paraphrase.
    """

    def __init__(self, texts: Sequence[list[str]], paraphrases: bytes) -> None:
        lines = paraphrases.decode().split("\n")
        sources, targets = lines[1::3], lines[2::3]
        words = list(dict.fromkeys(chain.from_iterable(texts)))
        numbers = {word: unit for unit, word in enumerate(words)}
        codes = {word: _code(word) for word in words}
        self.spellings = np.array(_numbered(tuple(map(codes.get, text)) for text in texts))

        # Each text's units, and the word at which each starts.
        stubs = _with_stubs({*sources, *targets})
        found = [np.array(_units(text, stubs, numbers), np.int32) for text in texts]
        self.units, self.starts = np.concatenate(found).reshape(-1, 2).T
        self.counts = np.array([len(units) // 2 for units in found])
        self.firsts = self.counts.cumsum() - self.counts
        self.sizes = np.array([unit.count(" ") + 1 for unit in numbers], np.int64)

        # Links are rows of a reference's unit, a prediction's unit and a kind, in order of trial.
        source, target = (
            np.fromiter(map(numbers.get, side, repeat(-1)), np.int64) for side in (sources, targets)
        )
        rows = np.flatnonzero((source >= 0) & (target >= 0))
        rows = rows[self.sizes[source[rows]].argsort(kind="stable")]
        source, target = source[rows], target[rows]
        same = _sharing(words, lambda word: [codes[word]])
        linked = {
            EXACT: list(same),
            STEM: list(_sharing(words, lambda word: [_stem_code(word)]) - same),
            SYNONYM: list(_sharing(words, senses) - same),
            PARAPHRASE: np.column_stack([source, target]),
            _REVERSED: np.column_stack([target, source]),
        }
        links = [np.array(ends, np.int64).reshape(-1, 2) for ends in linked.values()]
        self.in_reference, self.in_prediction = np.concatenate(links).T
        self.kinds = np.repeat(list(linked), list(map(len, links)))

    def matches(self, predictions: Ints, references: Ints) -> Matches:
        their_pair, theirs = ranges(self.firsts[references], self.counts[references])
        our_pair, ours = ranges(self.firsts[predictions], self.counts[predictions])
        links = np.flatnonzero(np.isin(self.in_prediction, self.units[ours], kind="table"))
        # Each unit of a reference, with each of its links, with each place of the linked unit.
        wanted, link = _join(self.units[theirs].astype(np.int64), self.in_reference[links])
        link, units = links[link], len(self.sizes)
        row, found = _join(
            their_pair[wanted] * units + self.in_prediction[link],
            our_pair * units + self.units[ours],
            MOST_MATCHES,
        )
        pair, link = our_pair[found], link[row]
        start, position = self.starts[ours[found]], self.starts[theirs[wanted[row]]]
        kind = self.kinds[link]
        # Matches are tried by their start, but the reference's paraphrases in the table's order.
        order = np.lexsort((start, link, start * (kind != PARAPHRASE), kind, position, pair))
        # Equal texts get exact matches alone.
        differ = self.spellings[predictions] != self.spellings[references]
        order = order[(differ[pair] | (kind == EXACT))[order]]
        link = link[order]
        return Matches(
            pair[order],
            np.minimum(kind[order], PARAPHRASE),
            start[order].astype(np.int64),
            self.sizes[self.in_prediction[link]],
            position[order].astype(np.int64),
            self.sizes[self.in_reference[link]],
        )


def _code(word: str) -> int:
    """Java's hash of a string. METEOR compares words by it, and so takes "t4" for "rr"."""
    code = 0
    for part in memoryview(word.encode("utf-16")).cast("H")[1:]:
        code = (31 * code + part) % 2**32
    return code


@lru_cache(maxsize=1 << 16)
def _stem_code(word: str) -> int:
    return _code(stem(word))


def _numbered(items: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(item, len(numbers)) for item in items]


def _with_stubs(phrases: set[str]) -> set[str]:
    """The phrases, and what is left of each as its last words are dropped."""
    shorter = phrases
    while shorter := {phrase.rpartition(" ")[0] for phrase in shorter} - phrases:
        phrases |= shorter
    return phrases


def _units(text: list[str], phrases: set[str], numbers: dict[str, int]) -> list[int]:
    """The number and the start of each unit in turn. New phrases are added to `numbers`."""
    found: list[int] = []
    for start, phrase in enumerate(text):
        found += numbers[phrase], start
        end = start + 1
        while end < len(text) and (phrase := f"{phrase} {text[end]}") in phrases:
            found += numbers.setdefault(phrase, len(numbers)), start
            end += 1
    return found


def _sharing(words: list[str], keys: Callable[[str], Iterable[Hashable]]) -> set[tuple[int, ...]]:
    """The numbers of every two words that have a key in common."""
    groups = defaultdict(list)
    for number, word in enumerate(words):
        for key in keys(word):
            groups[key].append(number)
    distinct = set(map(tuple, groups.values()))
    return set(chain.from_iterable(product(group, group) for group in distinct))


def _join(left: Ints, right: Ints, limit: float = np.inf) -> tuple[Ints, Ints]:
    """The rows of `left` and of `right` in every couple with equal values."""
    order = right.argsort()
    ordered = np.append(right[order], np.iinfo(np.int64).max)
    firsts = ordered.searchsorted(left)
    rows = np.flatnonzero(ordered[firsts] == left)
    counts = ordered.searchsorted(left[rows], "right") - firsts[rows]
    if counts.sum() > limit:
        raise MeteorError(TOO_LARGE)
    owner, members = ranges(firsts[rows], counts)
    return rows[owner], order[members]
