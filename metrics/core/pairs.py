"""Predictions beside their references, in each form that a metric may read."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from metrics.core.prose import as_prose

T = TypeVar("T")


class Side:
    """One system's reports, or the references. They are labelled only if a metric asks."""

    def __init__(
        self, raw: list[str], tokens: list[str], label: Callable[[], NDArray[np.float32]]
    ) -> None:
        self.raw, self.tokens, self._label = raw, tokens, label

    @cached_property
    def labels(self) -> NDArray[np.float32]:
        return self._label()

    def take(self, rows: NDArray[np.int64]) -> "Side":
        raw = type(self.raw)(self.raw[row] for row in rows)  # which keeps the mark `Tokenised`
        tokens = [self.tokens[row] for row in rows]
        return Side(raw, tokens, lambda: self.labels[rows])


class Pairs:
    """What a metric scores. Every list has one entry for each pair, in the same order.

    ids: the references' ids.
    predictions, references: the reports as they were written.
    prose: the predictions for a metric that reads ordinary text. Those of a run, and of a file
        with --restore-prose, have their capitals and punctuation restored.
    prediction_tokens, reference_tokens: the same after the protocol, as words joined by spaces.
    prediction_labels, reference_labels: (pairs, 14) in the order of `LABELS`; 1 is present,
        0 absent, -1 uncertain, and NaN not mentioned.
    uncertain: what an uncertain label counts as, 0 or 1.
    studies: the references' study ids, or None if they have no ids.
    labeler: the labeler's name.
    covered: if the reference labels come from a file, the labels that it has; otherwise None.
    corpus: the reports in which to count how rare a word is; the references, except in a reward.
    recurs: False in a reward, whose predictions are not worth caching.
    """

    def __init__(
        self,
        predicted: Side,
        true: Side,
        ids: Sequence[str],
        uncertain: int,
        studies: Sequence[str] | None = None,
        labeler: str = "",
        covered: Sequence[str] | None = None,
        corpus: Sequence[str] | None = None,
        recurs: bool = True,
    ) -> None:
        self.corpus, self.recurs = true.raw if corpus is None else corpus, recurs
        self.studies, self.labeler, self.covered = studies, labeler, covered
        self.ids, self.uncertain = ids, uncertain
        self.predictions, self.prediction_tokens = predicted.raw, predicted.tokens
        self.references, self.reference_tokens = true.raw, true.tokens
        self._predicted, self._true = predicted, true
        self._shared: dict[Callable[[Pairs], Any], Any] = {}

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def prose(self) -> list[str]:
        return as_prose(self.predictions)

    @property
    def prediction_labels(self) -> NDArray[np.float32]:
        return self._predicted.labels

    @property
    def reference_labels(self) -> NDArray[np.float32]:
        return self._true.labels

    def shared(self, compute: Callable[["Pairs"], T]) -> T:
        """`compute(self)`, run once however many metrics ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]
