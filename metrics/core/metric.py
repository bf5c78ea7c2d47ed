"""What a metric is: it turns pairs of reports into per-sample numbers and a function of their sum,
which makes resampling cheap. Ours and users' are the same kind of object."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metrics.base.settings import Config
from metrics.core.prose import as_prose

Floats = NDArray[np.float64]
T = TypeVar("T")


@dataclass(frozen=True)
class Statistic:
    """A metric as per-sample numbers and a function of their sum."""

    rows: Floats
    """(samples, columns)."""
    finish: Callable[[Floats], dict[str, Floats]]
    """Summed rows (…, columns) → each metric's values (…); NaN where it is undefined."""

    def values(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.finish(self.rows.sum(0)).items()}

    def take(self, rows: ArrayLike) -> "Statistic":
        """The same metric on some of the samples, given by their numbers or by a mask."""
        return Statistic(self.rows[np.asarray(rows)], self.finish)


def mean_of(name: str, values: ArrayLike) -> Statistic:
    """The statistic of an output `name` that is the mean of one value for each pair."""
    values = np.asarray(values, dtype=np.float64)
    rows = np.stack([values, np.ones_like(values)], axis=1)
    return Statistic(rows, lambda total: {name: total[..., 0] / total[..., 1]})


def means_of(names: Sequence[str], values: Floats) -> Statistic:
    """The same for several outputs; `values` has a column for each."""
    return Statistic(
        np.column_stack([values, np.ones(len(values))]),
        lambda total: {name: total[..., i] / total[..., -1] for i, name in enumerate(names)},
    )


def ratio(numerator: Floats, denominator: Floats, empty: float = 0.0) -> Floats:
    """numerator ÷ denominator, and `empty` where the denominator is 0."""
    out = np.full(np.broadcast(numerator, denominator).shape, empty)
    return np.divide(numerator, denominator, out=out, where=denominator != 0)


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


class Unavailable(Exception):
    """Raised by a metric that cannot be computed here. Its scores are missing, with this reason."""


@dataclass(frozen=True)
class Output:
    """One number that a metric gives."""

    name: str
    """Its key in scores, records and drift baselines."""
    title: str = ""
    """Its column's heading; the name by default."""
    higher_is_better: bool = True
    headline: bool = True
    """Whether it has a column in the ranking, and is tested for differences between systems."""


class Metric(ABC):
    """Per-study numbers, and a function of their sum. That is all that intervals and tests need.

    A subclass sets `outputs` and writes `statistic`. The fields of its `Config`, if it has one, are
    the options in `--metrics NAME:KEY=VALUE`, and their values are in `self.config`.
    """

    outputs: Sequence[Output]
    Config: ClassVar[type[Config]] = Config
    argument: ClassVar[str | None] = None
    """The option that `NAME:VALUE` sets, for a metric that is mostly given just that one."""
    version: ClassVar[int] = 1
    """Raised when a change to the code moves a score. A plug-in's source counts by itself."""
    shuffles: int = 5
    """How many shuffles its shuffled score averages. A costly metric may ask for fewer, or none."""
    source: str = ""
    """For a metric that reads results from a file, its digest. A run is scored again when this
    changes, but unlike the signature it does not divide a table's column."""
    reads_raw_text: ClassVar[bool] = True
    """False if it reads only the protocol's tokens."""
    undefined: ClassVar[str] = "undefined: the metric gave no finite number"
    """The reason shown for a score that is NaN."""

    def __init__(self, config: Any = None) -> None:
        self.config: Any = self.Config() if config is None else config

    @property
    def signature(self) -> str:
        """What its scores depend on beside its code, options and references, such as weights."""
        return ""

    def check(self) -> None:  # noqa: B027 (optional)
        """Raise `Unavailable` if it is known already that `statistic` would; a run then warns."""

    def check_several_systems(self) -> None:  # noqa: B027 (optional)
        """Raise `InputError` if it can score only one system, as a plain file of scores can."""

    @abstractmethod
    def statistic(self, pairs: Pairs) -> Statistic:
        """One row for each pair. `mean_of(name, values)` makes one for a plain mean."""

    def per_label(self, statistic: Statistic) -> dict[str, dict[str, Any]]:
        """Scores for each finding, if it has any."""
        return {}
