"""BLEU and CIDEr-D, from one vectorised count of the n-grams of a whole corpus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.core.metric import Floats, Statistic, mean_of, ratio

ORDERS = 4


@dataclass
class Matches:
    """Per pair and n-gram order: the clipped matches, and the TF-IDF cosine that CIDEr averages."""

    lengths: Floats
    """(pairs, 2): of the prediction and of the reference."""
    matches: Floats
    cosines: Floats


class Overlap(Matches):
    """Those of each prediction with its reference."""

    def __init__(self, predictions: Sequence[str], references: Sequence[str]) -> None:
        pairs = len(references)
        # Text 2i is prediction i and text 2i + 1 its reference, so sorting puts them side by side.
        texts = list(chain.from_iterable(zip(predictions, references, strict=True)))
        lengths, is_reference = _lengths(texts), np.tile([False, True], pairs)
        matches, cosines = np.zeros((2, pairs, ORDERS))
        for order, (gram, text, counts, weights) in enumerate(
            _counted(texts, lengths, is_reference)
        ):
            norms = np.sqrt(np.bincount(text, weights**2, 2 * pairs)).reshape(pairs, 2)
            shared = np.flatnonzero((np.diff(gram) == 0) & (np.diff(text >> 1) == 0))
            pair = text[shared] >> 1
            clipped = np.minimum(counts[shared], counts[shared + 1])
            matches[:, order] = np.bincount(pair, clipped, pairs)
            product = np.minimum(weights[shared], weights[shared + 1]) * weights[shared + 1]
            cosines[:, order] = ratio(
                np.bincount(pair, product, pairs).astype(float), norms.prod(1)
            )
        super().__init__(lengths.reshape(pairs, 2).astype(np.float64), matches, cosines)


def constant_overlaps(reports: Sequence[str], references: Sequence[str]) -> list[Matches]:
    """For each report, its overlap if it were every study's prediction. It is counted only once."""
    pairs, texts = len(references), [*references, *reports]
    lengths, is_reference = _lengths(texts), np.arange(len(texts)) < pairs
    matches, cosines = np.zeros((2, len(reports), pairs, ORDERS))
    for order, (gram, text, counts, weights) in enumerate(_counted(texts, lengths, is_reference)):
        norms = np.sqrt(np.bincount(text, weights**2, len(texts)))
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
    return list(map(Matches, sizes, matches, cosines))


def _lengths(texts: Sequence[str]) -> NDArray[np.int64]:
    return np.array([text.count(" ") + 1 if text else 0 for text in texts])


def _counted(
    texts: Sequence[str], lengths: NDArray[np.int64], is_reference: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[Any], ...]]:
    """For each order, sorted by n-gram and then by text: the numbers of the n-gram and of a text
    that has it, its count there, and that count weighted by its rarity among the references."""
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    tokens = map(vocabulary.__getitem__, chain.from_iterable(map(str.split, texts)))
    words = np.fromiter(tokens, np.int64, lengths.sum())
    owner = np.repeat(np.arange(len(texts)), lengths)
    left = np.cumsum(lengths)[owner] - np.arange(len(words))  # tokens to the text's end
    starts, grams = np.arange(len(words)), words
    for order in range(ORDERS):
        if order:
            fits = left[starts] > order
            starts = starts[fits]
            longer = grams[fits] * len(vocabulary) + words[starts + order]
            grams = np.unique(longer, return_inverse=True)[1]
        keys, counts = np.unique(grams * len(texts) + owner[starts], return_counts=True)
        gram, text = np.divmod(keys, len(texts))
        frequency = np.bincount(gram, is_reference[text])
        rarity = np.log(is_reference.sum()) - np.log(np.maximum(frequency, 1))
        yield gram, text, counts, counts * rarity[gram]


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
