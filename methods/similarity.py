"""How alike two reports are: what minimum-risk selection tries to raise."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_ORDERS = 4
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SAMPLE = 20_000


@dataclass(frozen=True)
class Similarity:
    """CIDEr-D with the training reports' document frequencies, plus a share of n-gram overlap.

    N-grams are kept as 64-bit hashes, so a saved table holds no report text.
    """

    grams: NDArray[np.uint64]
    """Sorted hashes of the n-grams in two or more reports; the rest count as unseen."""
    weights: NDArray[np.float64]
    """Each one's inverse document frequency, then that of any other."""

    @classmethod
    def fit(cls, reports: Sequence[str]) -> "Similarity":
        reports = reports[:: -(-len(reports) // _SAMPLE)]
        each = [grams[rank == 0] for _, grams, rank, _ in _counted(reports)]
        grams, counts = np.unique(np.concatenate(each), return_counts=True)
        return cls(grams[counts > 1], np.log(len(reports) / np.append(counts[counts > 1], 1)))

    def between(
        self, candidates: Sequence[str], references: Sequence[str], overlap: float
    ) -> NDArray[np.float64]:
        """(candidates, references): CIDEr-D + overlap × Σ n · shared n-grams ÷ longer length."""
        texts, split = [*candidates, *references], len(candidates)
        cosines, shared = np.zeros((2, split, len(references)))
        for order, (owner, grams, rank, count) in enumerate(_counted(texts), 1):
            # A text's k-th use of an n-gram is a column of its own, so a product clips the counts.
            names, column = np.unique(grams * _MIX + rank.astype(np.uint64), return_inverse=True)
            used = csr_array((np.ones(len(owner)), (owner, column)), (len(texts), len(names)))
            squares = count * self._weight(grams) ** 2
            weighted = csr_array((squares, (owner, column)), used.shape)
            norms = np.sqrt(weighted.sum(1)) + 1e-12
            products = (used[:split] @ weighted[split:].T).toarray()
            cosines += products / np.outer(norms[:split], norms[split:])
            if overlap:
                shared += order * (used[:split] @ used[split:].T).toarray()
        lengths = np.array([max(1, len(text.split())) for text in texts])
        ours, theirs = lengths[:split, None], lengths[split:]
        cider = 10 / _ORDERS * cosines * np.exp(-((ours - theirs) ** 2) / 72)
        return cider + overlap * shared / np.maximum(ours, theirs)

    def _weight(self, grams: NDArray[np.uint64]) -> NDArray[np.float64]:
        place = np.searchsorted(self.grams, grams)
        known = np.append(self.grams, np.uint64(0))[place] == grams
        return self.weights[np.where(known, place, -1)]


def _counted(texts: Sequence[str]) -> Iterator[tuple[NDArray[Any], ...]]:
    """For each order, every use of an n-gram: its text, its hash, how many uses in that text
    come before it, and how many there are."""
    tokens = [text.encode().split() for text in texts]
    words = np.array([zlib.crc32(word) for text in tokens for word in text], np.uint64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in tokens])
    hashes = np.ones(len(words) + 1, np.uint64)
    for order in range(_ORDERS):
        hashes = hashes[:-1] * _MIX + words[order:]
        inside = owners[order:] == owners[: len(hashes)]
        owner, grams = owners[order:][inside], hashes[inside]
        sort = np.lexsort((grams, owner))
        owner, grams = owner[sort], grams[sort]
        new = np.ones(len(grams), bool)
        new[1:] = (grams[1:] != grams[:-1]) | (owner[1:] != owner[:-1])
        group = np.cumsum(new) - 1
        rank = np.arange(len(grams)) - np.flatnonzero(new)[group]
        yield owner, grams, rank, np.bincount(group)[group]
