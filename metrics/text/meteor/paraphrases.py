"""The part of METEOR's five million paraphrases that some texts could use."""

import gzip
from collections.abc import Collection
from io import BufferedIOBase, BytesIO

import numpy as np
from numpy.typing import NDArray

from metrics.base.cache import cache_folder
from metrics.base.store import Store
from metrics.text.java import packaged

TABLE = "meteor/data/paraphrase-en.gz"
_BLOCK = 1 << 18  # small enough that a block's arrays stay in the processor's cache
_HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NEWLINE, _SPACE = b"\n "


def paraphrases_among(words: Collection[str]) -> bytes:
    """A table with every entry that is made of `words`. Entries keep their order, which breaks ties
    between alignments.

    An entry is three lines: a probability, a phrase and its paraphrase. Words are compared by a
    hash, so a few useless entries are kept too, which changes no alignment.

    The cache holds the entries for all the words met so far, so only a new word has the whole
    table read again.
    """
    source = packaged(TABLE)
    store = Store(cache_folder() / "meteor" / f"paraphrases-{source.stat().st_size}.sqlite")
    wanted = np.zeros(1 << _HASH_BITS, np.bool_)
    wanted[_hash_words("".join(f"{word} " for word in words).encode())[0]] = True
    stored = store.get("table") or b""
    flags, table = np.frombuffer(stored[: len(wanted) // 8], np.uint8), stored[len(wanted) // 8 :]
    covered = np.unpackbits(flags).astype(np.bool_) if stored else np.zeros_like(wanted)
    if (wanted & ~covered).any():
        covered |= wanted
        with gzip.open(source) as file:
            table = _select(file, covered)
        store.put("table", np.packbits(covered).tobytes() + table)
    return _select(BytesIO(table), wanted)


def _select(table: BufferedIOBase, known: NDArray[np.bool_]) -> bytes:
    """The entries whose words' hashes are all `known`."""
    kept, rest = [], b""
    while block := table.read(_BLOCK):
        text = rest + block
        hashes, ends = _hash_words(text)
        line_ends = np.flatnonzero(np.frombuffer(text, np.uint8)[ends] == _NEWLINE)
        last_words = line_ends[2::3]
        probabilities = line_ends[0::3][: len(last_words)]
        unknown_so_far = np.cumsum(~known.take(hashes), dtype=np.int32)
        rows = np.flatnonzero(unknown_so_far[last_words] == unknown_so_far[probabilities])
        bounds = np.concatenate([[0], ends[last_words] + 1])
        starts, stops = bounds[rows].tolist(), bounds[rows + 1].tolist()
        kept.append(b"".join(text[start:stop] for start, stop in zip(starts, stops, strict=True)))
        rest = text[bounds[-1] :]
    return b"".join(kept)


def _hash_words(text: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each word that white space follows: a hash of its length and its last eight bytes, and
    where it ends. The table has 50 million words, which a Python loop takes too long over."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) <= _SPACE)
    lengths = (np.diff(ends, prepend=-1) - 1).view(np.uint64)
    eight_bytes_before = np.ndarray((len(text) + 1,), "<u8", bytes(8) + text, strides=(1,))
    tails = eight_bytes_before[ends] >> (64 - 8 * np.minimum(lengths, 8))
    return ((tails + lengths) * _MULTIPLIER >> (64 - _HASH_BITS)).view(np.int64), ends
