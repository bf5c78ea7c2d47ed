"""Records pooled over seeds into rows, and rows that are comparable into boards."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from leaderboards.record import Record
from metrics.core.resampling import interval
from metrics.core.statistic import Floats

COLLAPSED = 10
"""A model that writes no more distinct reports than this is flagged."""
COLLAPSED_NOTE = f"† Collapsed: at most {COLLAPSED} distinct reports with at least one seed."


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
        each = [r for record in self.records if (r := record.resampled(metric)) is not None]
        if len(each) < len(self.records) or len({len(values) for values in each}) > 1:
            return None
        # Seeded by the experiment, since two rows' seeds have nothing to do with each other.
        random = np.random.default_rng(list(self.first.experiment.encode()))
        seeds = random.integers(len(each), size=(len(each), len(each[0])))
        return np.take_along_axis(np.array(each), seeds, axis=0).mean(0)

    def interval(self, metric: str) -> tuple[float, float] | tuple[None, None]:
        if len(self.records) == 1:
            score = self.first.metrics.get(metric, {})
            if score.get("low") is not None and score.get("high") is not None:
                return score["low"], score["high"]
        return interval(self.resampled(metric))

    def against(self, other: "Row", metric: str) -> int:
        """1 or -1 if the paired 95% interval of the difference is above or below 0, else 0."""
        ours, theirs = self.resampled(metric), other.resampled(metric)
        if self.records == other.records or ours is None or theirs is None:
            return 0
        low, high = interval(ours - theirs) if len(ours) == len(theirs) else (None, None)
        return 0 if low is None or high is None else int(low > 0) - int(high < 0)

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
        fewest = min(record.distinct_reports for record in self.records)
        return fewest <= min(COLLAPSED, self.first.samples // 2) and not self.is_constant

    @property
    def is_constant(self) -> bool:
        return self.first.method == "constant" and self.first.preset is not None


@dataclass(frozen=True)
class Board:
    """Rows with one signature, best first."""

    rows: list[Row]
    rank_by: str

    @property
    def signature(self) -> str:
        return self.rows[0].first.signature

    @property
    def dataset(self) -> dict[str, Any]:
        return self.rows[0].first.dataset

    @property
    def title(self) -> str:
        return dataset_title(self.dataset)

    def beats_constant(self, row: Row, metric: str) -> bool | None:
        """Whether it is significantly above every `constant` row; None if there is none."""
        constants = [other for other in self.rows if other.is_constant]
        return all(row.against(other, metric) > 0 for other in constants) if constants else None


def dataset_title(dataset: Mapping[str, Any]) -> str:
    title = dataset["name"] + (f", {dataset['split']} split" if dataset.get("split") else "")
    title += "".join(f", {key}={value}" for key, value in dataset.get("options", {}).items())
    title += " (SYNTHETIC data)" * bool(dataset.get("synthetic"))
    return title + " (NOT the standard split)" * (dataset.get("standard_split") is False)


def label(record: Record, with_preset: bool = False) -> str:
    parts = [record.preset] if with_preset and record.preset and record.method != "constant" else []
    parts += [f"{key}={value}" for key, value in sorted(record.overrides.items())]
    return f"{record.method} ({', '.join(parts)})" if parts else record.method


def make_rows(records: Iterable[Record]) -> list[Row]:
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record.seed or 0):
        groups[record.experiment].append(record)
    presets = {each[0].preset for each in groups.values() if each[0].method != "constant"} - {None}
    rows = [Row(label(each[0], len(presets) > 1), tuple(each)) for each in groups.values()]
    # What is left to tell rows apart is their data or their code, for which only a digest stands.
    uses = Counter(row.label for row in rows)
    return [
        replace(row, label=f"{row.label} #{row.first.experiment[:6]}")
        if uses[row.label] > 1
        else row
        for row in rows
    ]


def make_boards(records: Iterable[Record], rank_by: str = "cider") -> list[Board]:
    groups = defaultdict(list)
    for record in records:
        groups[dataset_title(record.dataset), record.signature].append(record)

    def rank(row: Row) -> tuple[float, str]:
        value = row.mean(rank_by)
        return math.inf if value is None else -value, row.label

    return [Board(sorted(make_rows(groups[key]), key=rank), rank_by) for key in sorted(groups)]
