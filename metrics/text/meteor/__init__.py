"""METEOR 1.5 for English (Denkowski and Lavie, 2014), equal to its Java program for every pair."""

import zlib
from collections.abc import Sequence
from itertools import chain
from sys import intern
from zipfile import BadZipFile

import numpy as np

from metrics.base.errors import one_line
from metrics.core.metric import Floats, Statistic, ratio
from metrics.text.java import packaged
from metrics.text.meteor.language import JAR, function_words, normalise
from metrics.text.meteor.matching import Matcher
from metrics.text.meteor.paraphrases import TABLE, paraphrases_among
from metrics.text.meteor.search import Ints, MeteorError, align, ranges

# The English ranking parameters, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGES = np.array([1.0, 0.6, 0.8, 0.6])
_COLUMNS = 23
_BATCH = 500_000  # couples of words that are aligned at once
_PADDING = 20  # words, which stand for what even an empty text costs
_UNREADABLE = "METEOR's word lists cannot be read"

_covered: tuple[set[str], bytes] = (set(), b"")
"""The words that this process has met, and their paraphrases."""


def unavailable() -> str | None:
    """Why METEOR cannot be computed here, or None if it can."""
    try:
        for name in (JAR, TABLE):
            packaged(name).stat()
    except OSError as error:
        return f"{_UNREADABLE}: {one_line(error)}"
    return None


def meteor(predictions: Sequence[str], references: Sequence[str]) -> Statistic:
    """METEOR's statistics for each pair. Raises `MeteorError` if they cannot be had."""
    pairs = list(zip(predictions, references, strict=True))
    distinct = {pair: row for row, pair in enumerate(dict.fromkeys(pairs))}
    try:
        rows = statistics(list(distinct))[[distinct[pair] for pair in pairs]]
    except (OSError, EOFError, zlib.error, BadZipFile) as error:
        raise MeteorError(f"{_UNREADABLE}: {one_line(error)}") from error
    # A pair that matches whole, in one chunk, adds no fragmentation to the corpus.
    rows[(rows[:, 21:] == rows[:, :2]).all(1) & (rows[:, 20] == 1), 20] = 0
    return Statistic(rows, _finish)


def statistics(pairs: Sequence[tuple[str, str]]) -> Floats:
    """The row that the Java program prints for each (prediction, reference)."""
    rows = np.zeros((len(pairs), _COLUMNS))
    if not pairs:
        return rows
    numbers = {
        text: number for number, text in enumerate(dict.fromkeys(chain.from_iterable(pairs)))
    }
    sides = np.array([[numbers[text] for text in pair] for pair in pairs])
    texts = [list(map(intern, normalise(text))) for text in numbers]
    matcher = Matcher(texts, _paraphrases(set(chain(*texts))))
    lengths = np.array(list(map(len, texts)))
    firsts = lengths.cumsum() - lengths
    is_function = np.fromiter(map(function_words().__contains__, chain(*texts)), np.bool_)
    so_far = np.concatenate([[0], is_function.cumsum()])
    rows[:, 0:2] = lengths[sides]
    rows[:, 2:4] = (so_far[firsts + lengths] - so_far[firsts])[sides]
    for batch in _batches(lengths[sides]):
        both = sides[batch].T
        matches = matcher.matches(*both)
        chosen, rows[batch, 20] = align(matches, *lengths[both])
        pair, stage, *spans = (column[chosen] for column in matches)
        for side, (start, length) in enumerate([spans[:2], spans[2:]]):
            match, word = ranges(firsts[both[side, pair]] + start, length)
            row = batch[pair[match]]
            np.add.at(rows, (row, 4 + 4 * stage[match] + 2 * is_function[word] + side), 1)
            np.add.at(rows[:, 21 + side], row, 1)
    return rows


def _paraphrases(words: set[str]) -> bytes:
    global _covered
    known, table = _covered
    if not words <= known:
        table = paraphrases_among(known | words)
        _covered = known | words, table
    return table


def _batches(lengths: Ints) -> list[Ints]:
    """The rows in groups of about the same work, with the longest references first."""
    order = np.argsort(-lengths[:, 1], kind="stable")
    work = (lengths[order] + _PADDING).prod(1)
    # A pair that is large by itself is kept apart, since it widens every row of its batch.
    is_large = work > _BATCH // 4
    is_new = (np.diff(work.cumsum() // _BATCH) > 0) | is_large[1:] | is_large[:-1]
    return np.split(order, np.flatnonzero(is_new) + 1)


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
