"""BLEU and CIDEr-D, from one vectorised count of the n-grams of a whole corpus."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from metrics.core.statistic import Floats, Statistic, mean_of, ratio

ORDERS = 4


class Overlap:
    """Per pair and n-gram order: the clipped matches, and the TF-IDF cosine that CIDEr averages."""

    def __init__(self, predictions: Sequence[str], references: Sequence[str]) -> None:
        pairs = len(references)
        # Text 2i is prediction i and text 2i + 1 its reference, so sorting puts them side by side.
        texts = list(chain.from_iterable(zip(predictions, references, strict=True)))
        lengths = np.array([text.count(" ") + 1 if text else 0 for text in texts])
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        tokens = map(vocabulary.__getitem__, chain.from_iterable(map(str.split, texts)))
        words = np.fromiter(tokens, np.int64, lengths.sum())
        owner = np.repeat(np.arange(2 * pairs), lengths)
        left = np.cumsum(lengths)[owner] - np.arange(len(words))  # tokens to the text's end

        self.lengths = lengths.reshape(pairs, 2).astype(np.float64)
        self.matches = np.zeros((pairs, ORDERS))
        self.cosines = np.zeros((pairs, ORDERS))
        starts, grams = np.arange(len(words)), words
        for order in range(ORDERS):
            if order:
                fits = left[starts] > order
                starts = starts[fits]
                longer = grams[fits] * len(vocabulary) + words[starts + order]
                grams = np.unique(longer, return_inverse=True)[1]
            self._compare(order, grams, owner[starts], pairs)

    def _compare(
        self, order: int, grams: NDArray[np.int64], owner: NDArray[np.int64], pairs: int
    ) -> None:
        keys, counts = np.unique(grams * (2 * pairs) + owner, return_counts=True)
        gram, text = np.divmod(keys, 2 * pairs)
        is_reference = (text & 1).astype(bool)
        frequency = np.bincount(gram, is_reference)
        weights = counts * (np.log(pairs) - np.log(np.maximum(frequency, 1)))[gram]
        norms = np.sqrt(np.bincount(text, weights**2, 2 * pairs)).reshape(pairs, 2)
        shared = np.flatnonzero((np.diff(keys) == 1) & is_reference[1:])
        pair = text[shared] >> 1
        clipped = np.minimum(counts[shared], counts[shared + 1])
        self.matches[:, order] = np.bincount(pair, clipped, pairs)
        product = np.minimum(weights[shared], weights[shared + 1]) * weights[shared + 1]
        self.cosines[:, order] = ratio(
            np.bincount(pair, product, pairs).astype(float), norms.prod(1)
        )


def bleu(overlap: Overlap) -> Statistic:
    """Corpus BLEU-1 to 4, with the COCO scorer's tiny constants in place of smoothing."""
    guesses = np.maximum(overlap.lengths[:, :1] - np.arange(ORDERS), 0)
    return Statistic(np.hstack([overlap.matches, guesses, overlap.lengths]), _finish_bleu)


def _finish_bleu(total: Floats) -> dict[str, Floats]:
    precisions = (total[..., :ORDERS] + 1e-15) / (total[..., ORDERS : 2 * ORDERS] + 1e-9)
    length_ratio = (total[..., -2] + 1e-15) / (total[..., -1] + 1e-9)
    brevity = np.exp(np.minimum(0, 1 - 1 / length_ratio))
    products = np.cumprod(precisions, axis=-1)
    return {f"bleu_{n}": products[..., n - 1] ** (1 / n) * brevity for n in range(1, ORDERS + 1)}


def cider(overlap: Overlap) -> Statistic:
    """CIDEr-D. Document frequencies come from the references scored, and resampling keeps them."""
    bigrams = np.maximum(overlap.lengths - 1, 0)
    penalty = np.exp(-((bigrams[:, 0] - bigrams[:, 1]) ** 2) / 72)
    return mean_of("cider", 10 * overlap.cosines.mean(1) * penalty)
