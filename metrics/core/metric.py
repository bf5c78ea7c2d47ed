"""What a metric is. Ours and users' are the same kind of object."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from metrics.base.settings import Config
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic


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
