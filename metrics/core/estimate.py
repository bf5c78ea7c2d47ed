"""The one procedure behind every interval, star and p-value: a Welch-Satterthwaite t test.

An estimate's variance is that over resamples of the patients, which is paired between systems,
plus s²/n over the seeds of each trained system in it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import TypeVar

import numpy as np

from metrics.core.metric import Floats
from metrics.core.scores import Score

K = TypeVar("K")
Interval = tuple[float, float] | tuple[None, None]

LEVEL = 0.05
POWER = 0.8
FEWEST_STUDIES = 5
"""Fewer give no test, and a slice no interval: resampling so few would make them look exact."""
ONE_SEED = "one seed"
FEW_STUDIES = "too few studies"
NO_RESAMPLES = "no resamples"
_NORMAL = NormalDist()
_ROUNDING = 1e-12
_NEARLY_NORMAL = 100
"""From these degrees of freedom on, a formula gives t to four decimals. That spares most commands
the import of scipy, which takes longer than scoring a test split."""


@dataclass(frozen=True)
class Estimate:
    """A score, a mean of scores over seeds, or a difference of those, with what it varies by."""

    value: float
    replicates: Floats | None
    """Its value on each resample. All systems on one set of references share the resamples."""
    units: int
    """How many patients were resampled, or studies where no patients are named."""
    seeds: tuple[tuple[float, ...], ...] = ()
    """For each trained system in it, the scores of its seeds."""

    @staticmethod
    def mean(each: Sequence["Estimate"], trained: bool = True) -> "Estimate":
        """Over a system's seeds. Those of a system that is not `trained` add no variance."""
        values = tuple(one.value for one in each)
        known = [one.replicates for one in each if one.replicates is not None]
        is_paired = len(known) == len(each) and len(set(map(len, known))) == 1
        replicates = np.mean(known, axis=0) if is_paired else None
        return Estimate(fmean(values), replicates, each[0].units, (values,) if trained else ())

    def minus(self, other: "Estimate") -> "Estimate":
        ours, theirs, paired = self.replicates, other.replicates, None
        if ours is not None and theirs is not None and len(ours) == len(theirs):
            paired = ours - theirs
        units = min(self.units, other.units)
        return Estimate(self.value - other.value, paired, units, self.seeds + other.seeds)

    def interval(self) -> Interval:
        """95%. It leaves out the training noise of a system with one seed."""
        return (None, None) if self.spread is None else _interval(self.value, *self.spread)

    def p(self) -> float | None:
        """Two-sided, for a true value of 0, and with no correction."""
        return None if self.spread is None else _p(self.value, *self.spread)

    def score(self) -> Score:
        """With its interval. Where only the studies vary, that ends at the furthest resample, so
        that a score near a limit of its range has no interval beyond the limit."""
        low, high = self.interval()
        if low is not None and high is not None and not any(map(np.ptp, self.seeds)):
            reached = np.append(self._defined(), self.value)
            low, high = max(low, float(reached.min())), min(high, float(reached.max()))
        return Score(self.value, low, high)

    @cached_property
    def spread(self) -> tuple[float, float] | None:
        """The standard error and its degrees of freedom.

        The resamples of a score that rests on a few cases are lopsided, and their SD then gives up
        to 11% false positives. So the studies' error is at least what the further end of the
        resamples' middle 95% implies.
        """
        ordered = np.sort(self._defined())
        if len(ordered) < 2 or self.units < 2:
            return None
        tail = int(len(ordered) * LEVEL / 2)
        reach = max(self.value - ordered[tail], ordered[-1 - tail] - self.value)
        error = float(max(ordered.std(ddof=1), reach / _NORMAL.inv_cdf(1 - LEVEL / 2)))
        studies = error**2 * self.units / (self.units - 1)
        return _combined_error(studies, self.units, self.seeds)

    def _defined(self) -> Floats:
        replicates = np.empty(0) if self.replicates is None else self.replicates
        return replicates[np.isfinite(replicates)]


def pooled_score(seeds: Sequence[Score], units: int) -> Score:
    """The mean of seeds' scores that kept an interval but no resamples, as those of slices do. The
    studies' variance is read back from the intervals, which if anything overstates it."""
    values = [score.value for score in seeds if score.value is not None]
    widths = [s.high - s.low for s in seeds if s.low is not None and s.high is not None]
    if len(set(seeds)) == 1:
        return seeds[0]
    if len(values) < len(seeds):
        return Score(None)
    if len(widths) < len(seeds) or units < 2:
        return Score(fmean(values))
    error = fmean(widths) / 2 / t_quantile(1 - LEVEL / 2, units - 1)
    mean = fmean(values)
    return Score(mean, *_interval(mean, *_combined_error(error**2, units, [values])))


def _interval(value: float, error: float, freedom: float) -> tuple[float, float]:
    margin = error * t_quantile(1 - LEVEL / 2, freedom)
    return value - margin, value + margin


def _combined_error(
    study_variance: float, units: int, seeds: Sequence[Sequence[float]]
) -> tuple[float, float]:
    """The standard error over studies and seeds, and Satterthwaite's degrees of freedom.

    Two or three seeds often lie close by chance, and the plain formula then credits them with the
    studies' degrees of freedom: 11% false positives for two seeds against a fixed system. So in
    that formula alone, the variance of n seeds counts 1 + 6/(n - 1)² times.
    """
    total = study_variance
    shares = [(study_variance, units - 1)]
    for values in seeds:
        if freedom := len(values) - 1:
            mean = fmean(values)
            of_mean = sum((value - mean) ** 2 for value in values) / freedom / len(values)
            total += of_mean
            shares.append((of_mean * (1 + 6 / freedom**2), freedom))
    if total < _ROUNDING**2:
        return 0.0, units - 1
    whole = sum(share for share, _ in shares)
    return math.sqrt(total), 1 / sum((share / whole) ** 2 / freedom for share, freedom in shares)


@dataclass(frozen=True)
class Verdict:
    """The test of one difference. Where there is none, `no_verdict` says why."""

    difference: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    detectable: float | None = None
    """The smallest true difference that would be found 4 times in 5, after Holm's correction."""
    no_verdict: str | None = None

    @property
    def sign(self) -> int | None:
        """1 or -1 if it is significant after Holm's correction, 0 if not, and None if untested."""
        if self.p_holm is None:
            return None
        return int(np.sign(self.difference)) if self.p_holm <= LEVEL else 0


def verdicts(differences: Mapping[K, Estimate]) -> dict[K, Verdict]:
    """Tests whether each is 0. Those that can be tested are one family in Holm's correction."""
    found: dict[K, Verdict] = {}
    spreads: dict[K, tuple[float, float]] = {}
    for key, gap in differences.items():
        if any(len(values) == 1 for values in gap.seeds):
            found[key] = Verdict(gap.value, no_verdict=ONE_SEED)
        elif gap.units < FEWEST_STUDIES:
            found[key] = Verdict(gap.value, no_verdict=FEW_STUDIES)
        elif gap.spread is None:
            found[key] = Verdict(gap.value, no_verdict=NO_RESAMPLES)
        else:
            spreads[key] = gap.spread
    p_values = [_p(differences[key].value, *spread) for key, spread in spreads.items()]
    for key, p, p_holm in zip(spreads, p_values, holm(p_values), strict=True):
        gap, (error, freedom) = differences[key], spreads[key]
        needed = t_quantile(1 - LEVEL / 2 / len(spreads), freedom) + t_quantile(POWER, freedom)
        low, high = gap.interval()
        found[key] = Verdict(gap.value, low, high, p, p_holm, needed * error)
    return {key: found[key] for key in differences}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which bounds the chance of any false positive in a family."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)].tolist()


def t_quantile(share: float, freedom: float) -> float:
    if freedom >= _NEARLY_NORMAL:
        return math.sqrt(freedom * math.expm1(_NORMAL.inv_cdf(share) ** 2 / (freedom - 0.5)))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))


def _p(difference: float, error: float, freedom: float) -> float:
    """Two-sided. Systems that differ only by rounding get 1."""
    if abs(difference) < _ROUNDING:
        return 1.0
    t = abs(difference) / error if error else math.inf
    if freedom >= _NEARLY_NORMAL:
        return math.erfc(math.sqrt((freedom - 0.5) * math.log1p(t * t / freedom) / 2))
    from scipy.special import stdtr

    return 2 * float(stdtr(freedom, -t))
