"""What scoring returns."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any

from metrics.core.metric import Floats
from metrics.core.signature import parts


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval. An undefined or missing one is None, with the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "reason" or value}


@dataclass(frozen=True)
class Column:
    """What a record keeps of a metric's output, so that tables need no plug-in installed."""

    title: str
    higher_is_better: bool
    headline: bool
    signature: str
    """The metric's own. A table's column pools only scores that agree on it."""
    source: str = ""
    """A digest of the file that the scores were read from, if they were."""

    @property
    def metric(self) -> str:
        return parts(self.signature).get("metric", "")


@dataclass(frozen=True)
class Slice:
    """The scores of some of the samples."""

    by: str
    """What the samples were divided by, such as "seen" or "sex"."""
    name: str
    samples: int
    metrics: dict[str, Score]
    gaps: dict[str, dict[str, Score]] = field(default_factory=dict)
    """This slice minus each later one, by that one's name. Where slices overlap or are many, this
    one minus "the rest"."""

    def __getitem__(self, name: str) -> Score:
        return self.metrics[name]

    def as_json(self) -> dict[str, Any]:
        gaps = {other: scores_as_json(scores) for other, scores in self.gaps.items()}
        return vars(self) | {"metrics": scores_as_json(self.metrics), "gaps": gaps}


def scores_as_json(scores: dict[str, Score]) -> dict[str, Any]:
    return {name: score.as_json() for name, score in scores.items()}


@dataclass(frozen=True)
class Scores:
    signature: str
    """How the scores were made. Only scores with equal signatures are comparable."""
    metrics: dict[str, Score]
    samples: int
    distinct_reports: int
    empty_reports: int
    per_label: dict[str, dict[str, Any]]
    replicates: dict[str, Floats] = field(repr=False, compare=False)
    """Each metric on every bootstrap resample; paired across systems with one signature."""
    outputs: dict[str, Column] = field(default_factory=dict, repr=False)
    slices: list[Slice] = field(default_factory=list, repr=False)
    missing: dict[str, str] = field(default_factory=dict, repr=False)
    """By id, why a prediction is no report: empty, placeholder, error or refusal, which are scored
    as empty, or no content, whose words are scored but which never counts as No Finding."""

    def __getitem__(self, name: str) -> Score:
        return self.metrics[name]

    def reasons(self) -> dict[str, list[str]]:
        """Each reason for a missing score, with the scores that it concerns."""
        found: dict[str, list[str]] = {}
        for name, score in self.metrics.items():
            if score.reason:
                found.setdefault(score.reason, []).append(name)
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "signature": self.signature,
            "samples": self.samples,
            "distinct_reports": self.distinct_reports,
            "empty_reports": self.empty_reports,
            "missing": self.missing,
            "metrics": scores_as_json(self.metrics),
            "outputs": {name: asdict(column) for name, column in self.outputs.items()},
            "per_label": self.per_label,
            "slices": [each.as_json() for each in self.slices],
        }


@dataclass(frozen=True)
class Difference:
    """One system minus the baseline on one metric, over the same studies. Values are means over
    seeds. `low`, `high` and `p` are from one test, and None if `no_verdict` says why it has none.
    """

    system: str
    metric: str
    baseline_value: float
    system_value: float
    difference: float
    low: float | None
    high: float | None
    p: float | None
    p_holm: float | None
    _: KW_ONLY
    detectable: float | None = None
    """The smallest true difference that would be found 4 times in 5, after Holm's correction."""
    no_verdict: str | None = None
    """Either "one seed", "too few studies" or "no resamples"; None if it was tested."""
    baseline_seeds: int | None = None
    system_seeds: int | None = None
    """None for a single list of reports: the verdict is then about those very reports."""


@dataclass(frozen=True)
class SliceDifference(Difference):
    """The same over one slice's studies."""

    by: str
    slice: str
    samples: int
