"""METEOR's beam search for the best set of matches, run for many pairs at once.

It walks along the reference, and keeps the 40 best partial alignments: those that cover most, then
have the fewest chunks, then the least distance, and then were made first. The search is not
exhaustive, so each of those details shows in the scores.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

BEAM = 40
EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
_STAY = 0  # the one move of an alignment that is partway through a phrase
_CLOSED = -2  # stands for the end of the latest match, after a skip


class MeteorError(RuntimeError):
    """METEOR's data cannot be read, or a pair is too large to align."""


TOO_LARGE = "a report is too long and repetitive for METEOR to align"


class Matches(NamedTuple):
    """Spans of a prediction and of its reference that may be aligned, one match to a row. The rows
    are in order of pair, then of `position`, and then of trial."""

    pair: Ints
    stage: Ints
    start: Ints
    """The first word in the prediction."""
    length: Ints
    position: Ints
    """The first word in the reference."""
    width: Ints


def ranges(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The members of many ranges in one array, after the number of the range that each is from."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner]


def align(matches: Matches, predicted: Ints, expected: Ints) -> tuple[Ints, Ints]:
    """The rows of the matches that are chosen, and each pair's number of chunks. `predicted` and
    `expected` are the texts' lengths, and the longest references must come first."""
    moves = _Moves(matches, predicted, expected)
    # For each partial alignment: its pair, its rank as one number, its latest move, and a bit for
    # each word of the prediction that it has used.
    pair = np.arange(len(expected))
    cost = pair * moves.pair_cost + moves.pair_cost // 2
    latest = np.full(len(pair), _STAY)
    used = np.zeros((len(pair), predicted.max() // 8 + 2), np.uint8)
    history = []
    for position in range(expected[0] + 1):
        is_free = moves.until[latest] <= position
        slot = (moves.first_slot[pair] + position) * is_free
        parent, move = ranges(moves.firsts[slot], moves.counts[slot])
        taken = _two_bytes(used).take(parent * used.shape[1] + moves.byte[move])
        kept = np.flatnonzero(taken & moves.bits[move] == 0)
        parent, move = parent[kept], move[kept]
        children = np.bincount(parent)  # each alignment has at least one
        eldest = children.cumsum() - children

        # A move is charged the distances of the matches tried before it, and not its own.
        distance = moves.distance[move]
        before = distance.cumsum() - distance
        # Every move ends an open chunk, but for the one that carries it on.
        end = np.where(is_free, moves.end[latest], _CLOSED)
        cost += (end != _CLOSED) * moves.chunk_cost - before[eldest]
        cost = cost[parent] + before + moves.cost[move]
        cost[end[parent] == moves.start[move]] -= moves.chunk_cost

        bounds = np.append(eldest[pair.searchsorted(np.arange(pair[-1] + 1))], len(move))
        going_on = np.count_nonzero(expected > position)
        widths = np.minimum(np.diff(bounds), BEAM)
        widths[going_on:] = 1
        pair, ranks = ranges(bounds[:-1], widths)
        best = cost.argsort(kind="stable")[ranks]
        parent, move, cost = parent[best], move[best], cost[best]
        alive = widths[:going_on].sum()
        history.append((parent, move, alive))
        if not alive:
            break

        pair, parent, move, cost = pair[:alive], parent[:alive], move[:alive], cost[:alive]
        latest = np.where(move == _STAY, latest[parent], move)
        used = used.take(parent, axis=0)
        _two_bytes(used)[np.arange(alive) * used.shape[1] + moves.byte[move]] |= moves.bits[move]

    chosen, rows = [], np.zeros(0, np.int64)
    for parent, move, alive in reversed(history):
        rows = np.concatenate([rows, np.arange(alive, len(move))])
        chosen.append(moves.row[move[rows]])
        rows = parent[rows]
    rows = np.concatenate(chosen)
    rows = np.sort(rows[rows >= 0])
    return rows, _chunks(Matches(*(column[rows] for column in matches)), len(expected))


class _Moves:
    """What an alignment can do in each slot: take one of the matches that start there, or skip it.
    A pair has a slot for each word of its reference, and one more to end its last chunk."""

    def __init__(self, matches: Matches, predicted: Ints, expected: Ints) -> None:
        pair, stage, start, length, position, width = matches
        self.first_slot = (expected + 1).cumsum() - expected
        slot = self.first_slot[pair] + position
        word = (predicted.cumsum() - predicted)[pair] + start
        self.counts = np.bincount(slot, minlength=self.first_slot[-1] + expected[-1] + 1)
        # A match that no other overlaps is never skipped.
        can_skip = np.ones(len(self.counts), np.int64)
        can_skip[slot[_is_alone(slot, width) & _is_alone(word, length)]] = 0
        self.counts += can_skip
        self.firsts = self.counts.cumsum() - self.counts
        places = np.arange(len(slot)) + (can_skip.cumsum() - can_skip)[slot]

        def spread(values: Ints, skip: int = 0) -> Ints:
            column = np.full(self.counts.sum(), skip)
            column[places] = values
            return column

        self.row = spread(np.arange(len(slot)), -1)
        self.start, self.end = spread(start, -1), spread(start + length, _CLOSED)
        self.until = spread(position + width)
        self.byte = spread(start // 8)
        self.bits = spread((2**length - 1) << start % 8).astype(np.uint16)
        self.distance = spread(abs(position - start))
        # Inexact matches count half on each side, rounded down, so one of single words counts 0.
        cover = np.where(stage == EXACT, 2, length // 2 + width // 2)
        self.chunk_cost = int(self.distance.sum()) + 1
        cover_cost = self.chunk_cost * (int(np.minimum(predicted, expected).max()) + 1)
        self.pair_cost = 2 * cover_cost * (int((predicted + expected).max()) + 1)
        if self.pair_cost * len(expected) >= 2**63:
            raise MeteorError(TOO_LARGE)
        self.cost = spread(-cover * cover_cost)


def _is_alone(starts: Ints, lengths: Ints) -> NDArray[np.bool_]:
    """Whether each span overlaps no other."""
    owner, words = ranges(starts, lengths)
    return np.bincount(owner, np.bincount(words)[words], len(starts)) == lengths


def _two_bytes(flags: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """A view of the 16 bits from each byte on, which hold any phrase that starts in that byte."""
    return np.ndarray((flags.size - 1,), "<u2", flags, strides=(1,))


def _chunks(chosen: Matches, pairs: int) -> Ints:
    pair, _, start, length, position, width = chosen
    joins = (
        (np.diff(pair) == 0) & (np.diff(start) == length[:-1]) & (np.diff(position) == width[:-1])
    )
    return np.bincount(pair, minlength=pairs) - np.bincount(pair[1:][joins], minlength=pairs)
