"""BLEU, CIDEr-D and ROUGE-L, from vectorised counts over the words of a whole corpus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.core.metric import Floats, Statistic, mean_of, ratio

ORDERS = 4
Integers = NDArray[np.int64]
_BETA_SQUARED = 1.2**2
_PAIRS_AT_ONCE = 512


@dataclass
class Matches:
    """Per pair and n-gram order: the clipped matches, and the TF-IDF cosine that CIDEr averages."""

    lengths: Floats
    """(pairs, 2): of the prediction and of the reference."""
    matches: Floats
    cosines: Floats
    common: Floats
    """(pairs,): the length of the longest common subsequence."""


class Overlap(Matches):
    """Those of each prediction with its reference."""

    def __init__(self, predictions: Sequence[str], references: Sequence[str]) -> None:
        pairs = len(references)
        # Text 2i is prediction i and text 2i + 1 its reference, so sorting puts them side by side.
        texts = _Texts(list(chain.from_iterable(zip(predictions, references, strict=True))))
        matches, cosines = np.zeros((2, pairs, ORDERS))
        counted = texts.counted(np.tile([False, True], pairs))
        for order, (gram, text, counts, weights) in enumerate(counted):
            norms = np.sqrt(np.bincount(text, weights**2, 2 * pairs)).reshape(pairs, 2)
            shared = np.flatnonzero(~(_changes(gram) | _changes(text >> 1))) - 1
            pair = text[shared] >> 1
            clipped = np.minimum(counts[shared], counts[shared + 1])
            matches[:, order] = np.bincount(pair, clipped, pairs)
            product = np.minimum(weights[shared], weights[shared + 1]) * weights[shared + 1]
            cosines[:, order] = ratio(
                np.bincount(pair, product, pairs).astype(float), norms.prod(1)
            )
        common = texts.common(2 * np.arange(pairs), 2 * np.arange(pairs) + 1)
        super().__init__(texts.lengths.reshape(pairs, 2).astype(float), matches, cosines, common)


def constant_overlaps(reports: Sequence[str], references: Sequence[str]) -> list[Matches]:
    """For each report, its overlap if it were every study's prediction. It is counted only once."""
    pairs, texts = len(references), _Texts([*references, *reports])
    lengths = texts.lengths
    matches, cosines = np.zeros((2, len(reports), pairs, ORDERS))
    counted = texts.counted(np.arange(len(lengths)) < pairs)
    for order, (gram, text, counts, weights) in enumerate(counted):
        norms = np.sqrt(np.bincount(text, weights**2, len(lengths)))
        for row in range(len(reports)):
            own = text == pairs + row
            said = np.bincount(gram[own], counts[own], gram.max(initial=0) + 1)[gram]
            shared = np.flatnonzero((said > 0) & (text < pairs))
            pair, clipped = text[shared], np.minimum(said[shared], counts[shared])
            matches[row, :, order] = np.bincount(pair, clipped, pairs)
            product = np.bincount(pair, clipped / counts[shared] * weights[shared] ** 2, pairs)
            cosines[row, :, order] = ratio(
                product.astype(float), norms[:pairs] * norms[pairs + row]
            )
    sizes = (np.column_stack([np.full(pairs, float(n)), lengths[:pairs]]) for n in lengths[pairs:])
    report, reference = np.divmod(np.arange(len(reports) * pairs), pairs)
    common = texts.common(pairs + report, reference).reshape(len(reports), pairs)
    return list(map(Matches, sizes, matches, cosines, common))


class _Texts:
    """All of their words in one array, each as its number in their vocabulary."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lengths = np.array([text.count(" ") + 1 if text else 0 for text in texts], np.int64)
        self.ends = np.cumsum(self.lengths)
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        tokens = map(vocabulary.__getitem__, chain.from_iterable(map(str.split, texts)))
        self.words = np.fromiter(tokens, np.int32, self.lengths.sum())

    def counted(self, is_reference: NDArray[np.bool_]) -> Iterator[tuple[NDArray[Any], ...]]:
        """For each order, sorted by n-gram and then by text: the numbers of the n-gram and of a
        text that has it, its count there, and that weighted by its rarity among the references."""
        owners = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        starts, grams = np.arange(len(owners)), np.zeros(len(owners), np.int64)
        size, text = self.words.max(initial=0) + 1, owners
        for order in range(ORDERS):
            fits = starts + order < self.ends[text]
            starts = starts[fits]
            keys, starts = _sorted(grams[fits] * size + self.words[starts + order], starts)
            text, is_new = owners[starts], _changes(keys)
            grams = np.cumsum(is_new) - 1
            firsts = np.flatnonzero(is_new | _changes(text))
            gram, holder, counts = grams[firsts], text[firsts], np.diff(firsts, append=len(keys))
            frequency = np.bincount(gram, is_reference[holder])
            rarity = np.log(is_reference.sum()) - np.log(np.maximum(frequency, 1))
            yield gram, holder, counts, counts * rarity[gram]

    def common(self, ours: Integers, theirs: Integers) -> Floats:
        """For each pair of texts, given by number, the length of their longest common subsequence.

        Bit-parallel (Hyyrö 2004): a row of the table is an integer, with a zero bit wherever the
        row steps up. Many pairs share one integer, with a spare bit after each to catch the carry.
        """
        found, by_length = np.zeros(len(ours)), np.argsort(self.lengths[ours])
        for first in range(0, len(ours), _PAIRS_AT_ONCE):
            some = by_length[first : first + _PAIRS_AT_ONCE]
            sizes = self.lengths[theirs[some]] + 1
            ends = np.cumsum(sizes)
            places = np.arange(ends[-1]) + np.repeat(self.ends[theirs[some]] + 1 - ends, sizes)
            true = self._at(places, np.repeat(self.ends[theirs[some]], sizes))
            lengths, stops = self.lengths[ours[some]], self.ends[ours[some]]
            row = full = _as_bits(true >= 0)
            for said in self._at(stops - lengths + np.arange(lengths[-1])[:, None], stops):
                matched = row & _as_bits(np.repeat(said, sizes) == true)
                row = ((row + matched) | (row - matched)) & full
            steps = np.frombuffer((full - row).to_bytes(len(true) // 8 + 1, "little"), np.uint8)
            found[some] = np.add.reduceat(np.unpackbits(steps, bitorder="little"), ends - sizes)
        return found

    def _at(self, places: Integers, ends: Integers) -> NDArray[np.int32]:
        """The words at `places`, and -1 from the `ends` of their texts on."""
        words, inside = np.full(places.shape, -1, np.int32), places < ends
        words[inside] = self.words[places[inside]]
        return words


def _sorted(keys: Integers, places: Integers) -> tuple[Integers, Integers]:
    """Both, in the order of the keys and then of the places."""
    bits = int(places.max(initial=0)).bit_length()
    if keys.max(initial=0) >> (63 - bits):
        order = np.lexsort((places, keys))
        return keys[order], places[order]
    both = keys << bits | places
    both.sort()  # several times as fast, where both fit one number
    return both >> bits, both & ((1 << bits) - 1)


def _changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which differ from the one before them."""
    found = np.ones(len(values), np.bool_)
    found[1:] = values[1:] != values[:-1]
    return found


def _as_bits(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def bleu(overlap: Matches) -> Statistic:
    """Corpus BLEU-1 to 4, with the COCO scorer's tiny constants in place of smoothing."""
    guesses = np.maximum(overlap.lengths[:, :1] - np.arange(ORDERS), 0)
    return Statistic(np.hstack([overlap.matches, guesses, overlap.lengths]), _finish_bleu)


def _finish_bleu(total: Floats) -> dict[str, Floats]:
    precisions = (total[..., :ORDERS] + 1e-15) / (total[..., ORDERS : 2 * ORDERS] + 1e-9)
    length_ratio = (total[..., -2] + 1e-15) / (total[..., -1] + 1e-9)
    brevity = np.exp(np.minimum(0, 1 - 1 / length_ratio))
    products = np.cumprod(precisions, axis=-1)
    return {f"bleu_{n}": products[..., n - 1] ** (1 / n) * brevity for n in range(1, ORDERS + 1)}


def cider(overlap: Matches) -> Statistic:
    """CIDEr-D. Document frequencies come from the references scored, and resampling keeps them."""
    bigrams = np.maximum(overlap.lengths - 1, 0)
    penalty = np.exp(-((bigrams[:, 0] - bigrams[:, 1]) ** 2) / 72)
    return mean_of("cider", 10 * overlap.cosines.mean(1) * penalty)


def rouge(overlap: Matches) -> Statistic:
    """ROUGE-L as the COCO scorer defines it: an F-measure with β = 1.2, averaged over samples."""
    precision, recall = ratio(overlap.common[:, None], overlap.lengths).T
    weighted = (1 + _BETA_SQUARED) * precision * recall
    return mean_of("rouge_l", ratio(weighted, recall + _BETA_SQUARED * precision))
