"""CIDEr-D under a fixed corpus: a reward, and what minimum-risk selection tries to raise."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from metrics.core.metric import Metric, Output, Pairs, Statistic, mean_of

_ORDERS = 4
_MIX = np.uint64(0x9E3779B97F4A7C15)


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
    def fit(cls, reports: Sequence[str], sample: int = 20_000) -> "Similarity":
        """From up to `sample` evenly spaced reports."""
        reports = reports[:: -(-len(reports) // sample)]
        each = [grams[rank == 0] for _, grams, rank, _ in _counted(reports)]
        grams, counts = np.unique(np.concatenate(each), return_counts=True)
        return cls(grams[counts > 1], np.log(len(reports) / np.append(counts[counts > 1], 1)))

    def between(
        self, candidates: Sequence[str], references: Sequence[str], overlap: float
    ) -> NDArray[np.float64]:
        """(candidates, references): CIDEr-D + overlap × Σ n · shared n-grams ÷ longer length."""
        texts, split = [*candidates, *references], len(candidates)
        cosines, shared = np.zeros((2, split, len(references)))
        for order, (used, weighted, norms) in enumerate(self._tables(texts), 1):
            products = (used[:split] @ weighted[split:].T).toarray()
            cosines += products / np.outer(norms[:split], norms[split:])
            if overlap:
                shared += order * (used[:split] @ used[split:].T).toarray()
        ours, theirs = _lengths(candidates)[:, None], _lengths(references)
        return _cider(cosines, ours - theirs) + overlap * shared / np.maximum(ours, theirs)

    def paired(self, candidates: Sequence[str], references: Sequence[str]) -> NDArray[np.float64]:
        """Each candidate's CIDEr-D against its own reference."""
        split, cosines = len(candidates), np.zeros(len(candidates))
        for used, weighted, norms in self._tables([*candidates, *references]):
            cosines += (used[:split] * weighted[split:]).sum(1) / (norms[:split] * norms[split:])
        return _cider(cosines, _lengths(candidates) - _lengths(references))

    def _tables(self, texts: Sequence[str]) -> Iterator[tuple[csr_array, csr_array, NDArray[Any]]]:
        """For each order: which n-grams each text uses, the same by weight, and its norm."""
        for owner, grams, rank, count in _counted(texts):
            # A text's k-th use of an n-gram is a column of its own, so a product clips the counts.
            names, column = np.unique(grams * _MIX + rank.astype(np.uint64), return_inverse=True)
            used = csr_array((np.ones(len(owner)), (owner, column)), (len(texts), len(names)))
            weighted = csr_array((count * self._weight(grams) ** 2, (owner, column)), used.shape)
            yield used, weighted, np.sqrt(weighted.sum(1)) + 1e-12

    def _weight(self, grams: NDArray[np.uint64]) -> NDArray[np.float64]:
        place = np.searchsorted(self.grams, grams)
        known = place < len(self.grams)
        known[known] = self.grams[place[known]] == grams[known]
        return self.weights[np.where(known, place, -1)]


class CorpusCider(Metric):
    """For one batch at a time. `corpus` holds reports after the protocol, and all of them count."""

    outputs = (Output("cider", "CIDEr"),)

    def __init__(self, corpus: Sequence[str]) -> None:
        super().__init__()
        self.similarity = Similarity.fit(corpus, sample=len(corpus))

    def statistic(self, pairs: Pairs) -> Statistic:
        values = self.similarity.paired(pairs.prediction_tokens, pairs.reference_tokens)
        return mean_of("cider", values)


def _cider(cosines: NDArray[np.float64], gaps: NDArray[np.int64]) -> NDArray[np.float64]:
    return 10 / _ORDERS * cosines * np.exp(-(gaps**2) / 72)


def _lengths(texts: Sequence[str]) -> NDArray[np.int64]:
    return np.array([max(1, len(text.split())) for text in texts])


def _counted(texts: Sequence[str]) -> Iterator[tuple[NDArray[Any], ...]]:
    """For each order, every use of an n-gram: its text, its hash, how many uses in that text
    come before it, and how many there are."""
    tokens = [text.encode(errors="surrogatepass").split() for text in texts]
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
