"""METEOR 1.5: Java aligns each pair, and the score is pooled here so that it can be resampled."""

import atexit
import gzip
import tempfile
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metrics.base.errors import one_line
from metrics.core.statistic import Floats, Statistic, ratio
from metrics.text import java
from metrics.text.line_program import LineProgram
from metrics.text.paraphrases import paraphrases_among

TIMEOUT = 180.0
"""Seconds to wait for one answer; the first includes loading the paraphrases."""

# The English ranking parameters, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGES = np.array([1.0, 0.6, 0.8, 0.6])
_COLUMNS = 23
_JAR = "meteor/meteor-1.5.jar"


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
