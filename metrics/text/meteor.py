"""METEOR 1.5: Java aligns each pair, and the score is pooled here so that it can be resampled."""

import atexit
import gzip
import tempfile
import threading
import zlib
from collections.abc import Collection, Sequence
from io import BufferedIOBase, BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metrics.base.cache import cache_folder
from metrics.base.errors import one_line
from metrics.base.store import Store
from metrics.core.metric import Floats, Statistic, ratio
from metrics.text import java
from metrics.text.java import LineProgram

TIMEOUT = 180.0
"""Seconds to wait for one answer; the first includes loading the paraphrases."""

# The English ranking parameters, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGES = np.array([1.0, 0.6, 0.8, 0.6])
_COLUMNS = 23
_JAR = "meteor/meteor-1.5.jar"
TABLE = "meteor/data/paraphrase-en.gz"
_BLOCK = 1 << 18  # small enough that a block's arrays stay in the processor's cache
_HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NEWLINE, _SPACE = b"\n "


class MeteorError(RuntimeError):
    """The Java scorer is missing, died or stopped answering."""


class _Aligner:
    """METEOR's own program, given only the paraphrases that the texts so far could use.

    Loading all five million is nine tenths of its time and memory.
    """

    def __init__(self) -> None:
        self.normaliser: LineProgram | None = None
        self.scorer: LineProgram | None = None
        self.normalised: dict[str, str] = {}
        self.words: set[str] = set()
        self.table = b""

    def close(self) -> None:
        for program in (self.normaliser, self.scorer):
            if program:
                program.close()
        self.normaliser = self.scorer = None

    def align(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """A row of statistics for each (prediction, reference)."""
        texts = self._normalise({text for pair in pairs for text in pair})
        # Phrases are looked up after normalising, in which "U.S." becomes "us", for example.
        self._cover({word for text in texts.values() for word in text.lower().split(" ")})
        scorer = self.scorer or self._start_scorer()
        lines = [f"SCORE ||| {texts[reference]} ||| {texts[text]}" for text, reference in pairs]
        answers = scorer.ask(lines, TIMEOUT)
        return np.array([answer.split() for answer in answers], float).reshape(len(pairs), _COLUMNS)

    def _normalise(self, texts: set[str]) -> dict[str, str]:
        """The first half of METEOR's -norm, which also sets each bar apart and so disarms "|||".

        The last call's texts are remembered, since shuffles and other systems repeat them.
        """
        self.normaliser = self.normaliser or LineProgram(
            java.command(_JAR, "edu.cmu.meteor.util.Normalizer", "en", "true")
        )
        known = {text: self.normalised[text] for text in texts & self.normalised.keys()}
        new = list(texts - known.keys())
        answers = self.normaliser.ask([" ".join(text.split()) for text in new], TIMEOUT)
        self.normalised = known | dict(zip(new, answers, strict=True))
        return self.normalised

    def _cover(self, words: set[str]) -> None:
        """Add the paraphrases made of `words`, and stop a scorer that lacks any of them."""
        if words <= self.words:
            return
        table = paraphrases_among(self.words | words)
        if self.scorer and table != self.table:
            self.scorer.close()
            self.scorer = None
        self.table, self.words = table, self.words | words

    def _start_scorer(self) -> LineProgram:
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder) / "paraphrases.gz"
            table.write_bytes(gzip.compress(self.table, compresslevel=0))
            # Without -a, the jar also fails to find its table under a path with a space.
            options = ("-", "-", "-stdio", "-l", "en", "-lower", "-a", str(table))
            self.scorer = LineProgram(java.command(_JAR, "Meteor", *options))
            self.scorer.ask(["SCORE ||| a ||| a"], TIMEOUT)  # it answers once it has read the table
        return self.scorer


_aligner = _Aligner()
_in_use = threading.Lock()
atexit.register(_aligner.close)


def meteor(predictions: Sequence[str], references: Sequence[str]) -> Statistic:
    """METEOR's statistics for each pair. Raises `MeteorError` if Java cannot give them."""
    if reason := java.unavailable():
        raise MeteorError(reason)
    pairs = list(zip(predictions, references, strict=True))
    distinct = {pair: row for row, pair in enumerate(dict.fromkeys(pairs))}
    with _in_use:
        try:
            aligned = _aligner.align(list(distinct))
        except BaseException as error:
            _aligner.close()  # an answer may be on its way, and would go to the wrong question
            if isinstance(error, OSError | ValueError | EOFError | zlib.error):
                raise MeteorError(f"METEOR's Java program failed: {one_line(error)}") from error
            raise
    rows = aligned[[distinct[pair] for pair in pairs]]
    # A pair that matches whole, in one chunk, adds no fragmentation to the corpus.
    rows[(rows[:, 21:] == rows[:, :2]).all(1) & (rows[:, 20] == 1), 20] = 0
    return Statistic(rows, _finish)


def _finish(total: Floats) -> dict[str, Floats]:
    """Columns come in (prediction, reference) pairs: words, function words, content and function
    matches for each stage; then the chunks alone; then the matched words."""
    words, function = total[..., 0:2], total[..., 2:4]
    stages = total[..., 4:20].reshape(*total.shape[:-1], 4, 2, 2)
    matches = np.einsum("...skx,s,k->...x", stages, _STAGES, [_DELTA, 1 - _DELTA])
    shares = ratio(matches, _DELTA * (words - function) + (1 - _DELTA) * function)
    precision, recall = shares[..., 0], shares[..., 1]
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(total[..., 20], total[..., 21:].mean(-1))
    return {"meteor": mean * (1 - _GAMMA * fragmentation**_BETA)}


def paraphrases_among(words: Collection[str]) -> bytes:
    """A table with every entry that is made of `words`. Entries keep their order, which breaks ties
    between alignments.

    An entry is three lines: a probability, a phrase and its paraphrase. Words are compared by a
    hash, so a few useless entries are kept too, which changes no alignment.

    The cache holds the entries for all the words met so far, so only a new word has the whole
    table read again.
    """
    source = java.packaged(TABLE)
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
