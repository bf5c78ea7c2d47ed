"""Records pooled over seeds into rows, and rows that are comparable into boards."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev

import numpy as np

from leaderboards import outdated
from leaderboards.columns import all_columns, heading, separate_columns
from leaderboards.record import TEXT_INPUTS, DatasetInfo, Record
from metrics.core.resampling import interval
from metrics.core.scores import Column
from metrics.core.statistic import Floats
from metrics.registry import RANKED_AS

COLLAPSED = 10
"""A model that writes no more distinct reports than this is flagged."""
COLLAPSED_NOTE = f"† Collapsed: at most {COLLAPSED} distinct reports with at least one seed."
Interval = tuple[float, float] | tuple[None, None]


@dataclass(frozen=True)
class Row:
    label: str
    records: tuple[Record, ...]
    """One per seed."""

    @property
    def first(self) -> Record:
        return self.records[0]

    def average(self, read: Callable[[Record], float | None]) -> float | None:
        """The mean over seeds; None if any seed lacks the value."""
        values = [value for value in map(read, self.records) if value is not None]
        return fmean(values) if len(values) == len(self.records) else None

    def mean(self, metric: str) -> float | None:
        return self.average(lambda record: record.value(metric))

    def deviation(self, metric: str) -> float | None:
        values = [v for record in self.records if (v := record.value(metric)) is not None]
        return stdev(values) if len(values) == len(self.records) > 1 else None

    def gain(self, metric: str) -> float | None:
        return self.average(lambda record: record.gain(metric))

    def resampled(self, metric: str) -> Floats | None:
        """The mean over seeds on each resample of the studies, with the seeds resampled too."""
        if metric not in self._resampled:
            self._resampled[metric] = self._pooled([r.resampled(metric) for r in self.records])
        return self._resampled[metric]

    @cached_property
    def _resampled(self) -> dict[str, Floats | None]:
        """Kept, since the page pairs every row with every other."""
        return {}

    def _pooled(self, by_seed: list[Floats | None]) -> Floats | None:
        each = [values for values in by_seed if values is not None]
        if len(each) < len(self.records) or len({len(values) for values in each}) > 1:
            return None
        # Seeded by the experiment, since two rows' seeds have nothing to do with each other.
        random = np.random.default_rng(list(self.first.experiment.encode()))
        seeds = random.integers(len(each), size=(len(each), len(each[0])))
        return np.take_along_axis(np.array(each), seeds, axis=0).mean(0)

    def interval(self, metric: str) -> Interval:
        """95%, over studies and seeds. Seeds that differ have one only if they hold resamples."""
        score = self.first.metrics.get(metric)
        is_shared = all(record.metrics.get(metric) == score for record in self.records)
        if is_shared and score and score.low is not None and score.high is not None:
            return score.low, score.high
        return interval(self.resampled(metric))

    def gain_interval(self, metric: str) -> Interval:
        """Approximate: records hold no resamples of the shuffled score, so each seed's is held
        fixed. One report for every study has a gain of exactly 0, on any studies."""
        mean, gain = self.mean(metric), self.gain(metric)
        if mean is None or gain is None:
            return None, None
        if all(max(r.distinct_by_model) == 1 for r in self.records) and abs(gain) < 1e-12:
            return 0.0, 0.0
        if (gains := self._pooled([_gains(r, metric) for r in self.records])) is not None:
            return interval(gains)
        low, high = self.interval(metric)
        if low is None or high is None:
            return None, None
        return low - mean + gain, high - mean + gain

    def difference_interval(self, other: "Row", metric: str) -> Interval:
        """The paired 95% interval of this row's score minus the other's."""
        ours, theirs = self.resampled(metric), other.resampled(metric)
        if ours is None or theirs is None or len(ours) != len(theirs):
            return None, None
        return interval(ours - theirs)

    def against(self, other: "Row", metric: str) -> int | None:
        """1 or -1 if the paired interval is above or below 0, and 0 if it holds 0. None if there
        is no interval, which says nothing either way."""
        low, high = self.difference_interval(other, metric)
        return None if low is None or high is None else int(low > 0) - int(high < 0)

    @property
    def distinct_reports(self) -> float | None:
        return self.average(lambda record: record.distinct_reports)

    @property
    def train_seconds(self) -> float | None:
        return self.average(lambda record: record.timings.get("train_seconds"))

    @property
    def parameters(self) -> float | None:
        return self.average(lambda record: record.details.get("parameters"))

    @property
    def collapsed(self) -> bool:
        fewest = min(count for record in self.records for count in record.distinct_by_model)
        samples = self.first.samples // len(self.first.distinct_by_model)
        return fewest <= min(COLLAPSED, samples // 2) and not self.is_constant

    @property
    def inputs(self) -> list[str] | None:
        """What any of its seeds was given; None for outside predictions that do not say."""
        known = [r.inputs for r in self.records if r.inputs is not None]
        if not known:
            return ["pixels"] if self.first.preset else None
        return sorted({name for inputs in known for name in inputs})

    @property
    def texts_seen(self) -> list[str]:
        return [name for name in TEXT_INPUTS if name in (self.inputs or ())]

    @property
    def pretrained_on(self) -> list[str]:
        return list(dict.fromkeys(name for r in self.records for name in r.pretrained_on))

    @property
    def pretrained_on_these(self) -> list[str]:
        return list(dict.fromkeys(name for r in self.records for name in r.pretrained_on_these))

    @property
    def is_constant(self) -> bool:
        record = self.first
        trained_as = record.method if record.preset else record.details.get("rescored_from")
        return trained_as == "constant"


def _gains(record: Record, metric: str) -> Floats | None:
    values, shuffled = record.resampled(metric), record.shuffled.get(metric)
    if values is None or shuffled is None or shuffled.value is None:
        return None
    return values - shuffled.value


@dataclass(frozen=True)
class Board:
    """Rows with one signature, best first."""

    rows: list[Row]
    rank_by: str

    @property
    def signature(self) -> str:
        return self.rows[0].first.signature

    @property
    def dataset(self) -> DatasetInfo:
        return self.rows[0].first.dataset

    @property
    def title(self) -> str:
        return dataset_title(self.dataset)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return all_columns(record for row in self.rows for record in row.records)

    @property
    def headline(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.headline]

    def heading(self, metric: str) -> str:
        return heading(self.columns, metric)

    def direction(self, metric: str) -> int:
        """1 where a higher score is better, and -1 where a lower one is."""
        return 1 if metric not in self.columns or self.columns[metric].higher_is_better else -1

    @property
    def constants(self) -> list[Row]:
        """The baselines, which see no image."""
        return [row for row in self.rows if row.is_constant]

    def beats(self, row: Row, other: Row, metric: str) -> bool | None:
        """Whether `row` is significantly the better one; None if that cannot be tested."""
        sign = row.against(other, metric)
        return None if sign is None else sign == self.direction(metric)

    def beats_constant(self, row: Row, metric: str) -> bool | None:
        """Whether it is significantly better than every `constant` row. None if there is no such
        row, or if a test that would decide it cannot be made."""
        verdicts = [self.beats(row, other, metric) for other in self.constants]
        if False in verdicts:
            return False
        return None if not verdicts or None in verdicts else True

    def is_best(self, row: Row, metric: str) -> bool:
        values = [value for other in self.rows if (value := other.mean(metric)) is not None]
        pick = max if self.direction(metric) > 0 else min
        return len(values) > 1 and row.mean(metric) == pick(values)


def dataset_title(dataset: DatasetInfo) -> str:
    parts = [dataset.name]
    if dataset.fold:
        parts.append(f"fold {dataset.fold} of {dataset.folds}")
    elif dataset.folds:
        parts.append(f"{dataset.folds}-fold cross-validation")
    elif dataset.split:
        parts.append(f"{dataset.split} split")
    title = ", ".join([*parts, *(f"{key}={value}" for key, value in dataset.options.items())])
    if dataset.synthetic:
        title += " (SYNTHETIC data)"
    if dataset.standard_split is False:
        title += " (NOT the standard split)"
    return title


def folds_notes(dataset: DatasetInfo) -> list[str]:
    """What a table says of cross-validated rows; nothing for others."""
    if not dataset.folds:
        return []
    return [
        f"Cross-validated: each row pools the predictions of {dataset.folds} models, each for the "
        "studies that it did not train on. The folds contain the test split, so these scores must "
        "not choose settings, and are not comparable with scores on that split. Intervals resample "
        "whole patients where they are known, and hold each seed's models fixed."
    ]


def label(record: Record, with_preset: bool = False, with_version: bool = False) -> str:
    parts = [record.preset] if with_preset and record.preset and record.method != "constant" else []
    if with_version:
        parts.append(f"version {record.method_version}")
    parts += [f"{key}={value}" for key, value in sorted(record.overrides.items())]
    if record.details.get("markup") == "stripped":
        parts.append("markup stripped")
    if record.details.get("prose") == "restored":
        parts.append("prose restored")
    if source := record.trained_on:
        is_own = source.name == "custom" and source.source
        parts.append(f"trained on {source.source if is_own else source.name}")
        if source.fold:
            parts.append(f"fold {source.fold} of {source.folds}")
    if record.is_outdated:
        parts.append(outdated.LABEL)
    if record.origin:
        parts.append(f"in {record.origin}")
    return f"{record.method} ({', '.join(parts)})" if parts else record.method


def make_rows(records: Iterable[Record]) -> list[Row]:
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record.seed or 0):
        groups[record.row_key].append(record)
    firsts = [each[0] for each in groups.values()]
    presets = {first.preset for first in firsts if first.method != "constant"} - {None}
    versions = Counter(method for method, _ in {(r.method, r.method_version) for r in firsts})
    rows = [
        Row(label(each[0], len(presets) > 1, versions[each[0].method] > 1), tuple(each))
        for each in groups.values()
    ]
    # What is left to tell rows apart is their data or their code, for which only a digest stands.
    uses = Counter(row.label for row in rows)
    return [
        replace(row, label=f"{row.label} #{row.first.experiment[:6]}")
        if uses[row.label] > 1
        else row
        for row in rows
    ]


def make_boards(records: Iterable[Record], rank_by: str | None = None) -> list[Board]:
    """One for each signature, ranked by `rank_by`, or else by CIDEr or the first headline score."""
    groups = defaultdict(list)
    for record in records:
        groups[dataset_title(record.dataset), record.signature].append(record)
    return [_ranked(make_rows(separate_columns(groups[key])), rank_by) for key in sorted(groups)]


def _ranked(rows: list[Row], rank_by: str | None) -> Board:
    board = Board(rows, "")
    if rank_by is None:
        choices = [*board.headline, *board.columns, "cider"]
        rank_by = "cider" if "cider" in board.columns else choices[0]
    rank_by = RANKED_AS.get(rank_by, rank_by)

    def rank(row: Row) -> tuple[float, str]:
        value = row.mean(rank_by)
        return math.inf if value is None else -board.direction(rank_by) * value, row.label

    return Board(sorted(rows, key=rank), rank_by)
