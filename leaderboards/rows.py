"""Records pooled over seeds into rows, and rows that are comparable into boards. A board's column
never mixes two versions of a metric."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from leaderboards.record import TEXT_INPUTS, DatasetInfo, Record
from metrics.base.storage import digest
from metrics.clinical.errors import FINDING_SCORE
from metrics.core.estimate import Estimate, Interval, Verdict, pooled_score, verdicts
from metrics.core.scores import Column, Score
from metrics.core.signature import parts
from metrics.registry import RANKED_AS, default_columns

COLLAPSED = 10
"""A model that writes no more distinct reports than this is flagged."""
COLLAPSED_NOTE = f"† Collapsed: at most {COLLAPSED} distinct reports with at least one seed."
NO_FINDING = "no constant states a finding"
NO_RIVAL = "no constant was chosen for it"
NO_CONSTANT = "a constant row lacks the score"
_FINDINGS_F1 = "13_f1_micro"
"""How the name of findings F1 ends, whichever labels it is scored against."""
BUNDLED = "bundled"
"""The `origin` of the records that come with the package."""
_LONGEST = 24
_TELLING = ("protocol", "labeler", "uncertain", "truth", "version")
"""The parts of a signature that a title can name."""
MARK = " #"
"""Stands between a column's name and the digest of a second signature for it."""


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

    def estimate(self, metric: str) -> Estimate | None:
        """The mean over seeds, with what it varies by; None if any seed lacks the score."""
        if metric not in self._estimates:
            self._estimates[metric] = self._pooled(metric, lambda record: record.value(metric))
        return self._estimates[metric]

    @cached_property
    def _estimates(self) -> dict[str, Estimate | None]:
        """Kept, since the page pairs every row with every other."""
        return {}

    def _pooled(self, metric: str, read: Callable[[Record], float | None]) -> Estimate | None:
        """Of what `read` gives, which varies with the studies as the score does."""
        each = []
        for record in self.records:
            score, value = record.value(metric), read(record)
            if score is None or value is None:
                return None
            replicates = record.resampled(metric)
            moved = None if replicates is None else replicates + (value - score)
            each.append(Estimate(value, moved, self.units))
        return Estimate.mean(each, self.is_trained)

    def minus(self, other: "Row", metric: str) -> Estimate | None:
        """The paired difference; None if either row lacks the score."""
        ours, theirs = self.estimate(metric), other.estimate(metric)
        return None if ours is None or theirs is None else ours.minus(theirs)

    def interval(self, metric: str) -> Interval:
        """95%, over studies and seeds."""
        estimate = self.estimate(metric)
        if estimate is None:
            return None, None
        if estimate.replicates is None:
            score = pooled_score([record.metrics[metric] for record in self.records], self.units)
        else:
            score = estimate.score()
        return _ends(score)

    def gain_interval(self, metric: str) -> Interval:
        """For a score whose gain was not stored, each seed's shuffled score is held fixed. One
        report for every study has a gain of exactly 0, on any studies."""
        gain = self._pooled(metric, lambda record: record.gain(metric))
        if gain is None:
            return None, None
        if all(max(r.distinct_by_model) == 1 for r in self.records) and abs(gain.value) < 1e-12:
            return 0.0, 0.0
        if not all(metric in record.gains for record in self.records):
            return gain.interval()
        return _ends(pooled_score([record.gains[metric] for record in self.records], self.units))

    @property
    def units(self) -> int:
        """How many patients were resampled, or else studies."""
        patients = parts(self.first.signature).get("patients", "").partition("-")[0]
        return int(patients) if patients.isdecimal() else self.first.samples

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
    def epochs(self) -> list[int | None]:
        """For each seed, the epoch whose weights wrote the reports."""
        chosen = (record.details.get("best_epoch") for record in self.records)
        return [epoch if isinstance(epoch, int) else None for epoch in chosen]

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
        return self._trained_as == "constant"

    @property
    def is_file(self) -> bool:
        """One set of reports, from outside or by a method that neither trains nor samples. A
        verdict is about those reports, not their method."""
        details = self.first.details
        is_fixed = details.get("trains") is False and not details.get("samples")
        return (is_fixed or self._trained_as is None) and len(self.records) == 1

    @property
    def is_trained(self) -> bool:
        """Whether another seed may give other reports, so that a verdict needs several."""
        return not self.is_constant and not self.is_file

    @property
    def _trained_as(self) -> str | None:
        record = self.first
        return record.method if record.preset else record.details.get("rescored_from")


def _ends(score: Score) -> Interval:
    return (None, None) if score.low is None or score.high is None else (score.low, score.high)


Tests = dict[tuple[str, str], Verdict]
"""A table's verdicts, by the row's label and the metric."""


def against(rows: Iterable[Row], reference: Row, metrics: Sequence[str]) -> Tests:
    """Each other row minus `reference`, as one family in Holm's correction."""
    gaps = {
        (row.label, metric): gap
        for row in rows
        for metric in metrics
        if row is not reference and (gap := row.minus(reference, metric))
    }
    return verdicts(gaps)


@dataclass(frozen=True)
class Board:
    """Rows with one signature, best first."""

    rows: list[Row]
    rank_by: str
    suffix: str = ""
    """Tells its title from those of other boards on its dataset."""

    @property
    def signature(self) -> str:
        return self.rows[0].first.signature

    @property
    def dataset(self) -> DatasetInfo:
        return self.rows[0].first.dataset

    @property
    def title(self) -> str:
        return dataset_title(self.dataset) + self.suffix

    @cached_property
    def columns(self) -> dict[str, Column]:
        return all_columns(record for row in self.rows for record in row.records)

    @property
    def headline(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.headline]

    @property
    def ranked_metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.headline, self.rank_by]))

    def heading(self, metric: str) -> str:
        return heading(self.columns, metric)

    def direction(self, metric: str) -> int:
        """1 where a higher score is better, and -1 where a lower one is."""
        return 1 if metric not in self.columns or self.columns[metric].higher_is_better else -1

    @property
    def constants(self) -> list[Row]:
        """The baselines, which see no image."""
        return [row for row in self.rows if row.is_constant]

    @cached_property
    def over_constant(self) -> Tests:
        """Each row minus the `constant` row that it is least sure to beat, on each ranked score.
        To beat that one is to beat them all, so each cell is one test in Holm's correction."""
        gaps: dict[tuple[str, str], Estimate] = {}
        untested: Tests = {}
        for metric in self.ranked_metrics if self.constants else []:
            direction, too_easy = self.direction(metric), self._why_too_easy(metric)
            for row in self.rows:
                if row.is_constant or row.mean(metric) is None:
                    continue
                own = [gap for other in self.constants if (gap := row.minus(other, metric))]
                if len(own) < len(self.constants):
                    untested[row.label, metric] = Verdict(math.nan, no_verdict=NO_CONSTANT)
                elif too_easy:
                    untested[row.label, metric] = Verdict(math.nan, no_verdict=too_easy)
                elif all(gap.value * direction > 0 and gap.spread for gap in own):
                    gaps[row.label, metric] = max(own, key=lambda gap: gap.p() or 0)
                else:
                    gaps[row.label, metric] = min(
                        own, key=lambda gap: (gap.spread is not None, gap.value * direction)
                    )
        return verdicts(gaps) | untested

    def _why_too_easy(self, metric: str) -> str | None:
        """For a clinical score, why beating these constant rows would prove little."""
        if metric.startswith(FINDING_SCORE):
            selected = [row.first.overrides.get("select") for row in self.constants]
            return None if FINDING_SCORE in selected else NO_RIVAL
        family = self.columns[metric].signature if metric in self.columns else None
        f1 = [
            name
            for name, column in self.columns.items()
            if column.signature == family and name.partition(MARK)[0].endswith(_FINDINGS_F1)
        ]
        finds = any(row.mean(name) for row in self.constants for name in f1)
        return NO_FINDING if f1 and not finds else None

    def beats_constant(self, row: Row, metric: str) -> bool | None:
        """Whether it is significantly better than every `constant` row; None with no verdict."""
        if row.is_constant:
            return False
        verdict = self.over_constant.get((row.label, metric))
        if verdict is None or verdict.sign is None:
            return None
        return verdict.sign == self.direction(metric)

    def stands_out(self, row: Row, metric: str) -> bool:
        """Whether it has the best of a ranked score, with an interval that reaches neither its own
        shuffled score nor that of a constant row."""
        mean, gain = row.mean(metric), row.gain(metric)
        if mean is None or mean != self._best.get(metric):
            return False
        direction, (low, high) = self.direction(metric), row.interval(metric)
        worst = mean if low is None or high is None else low if direction > 0 else high
        blind = [None if gain is None else mean - gain, *(c.mean(metric) for c in self.constants)]
        return all(direction * (worst - value) > 0 for value in blind if value is not None)

    @cached_property
    def _best(self) -> dict[str, float]:
        """Of each score that several rows have."""
        best = {}
        for metric in self.ranked_metrics:
            values = [value for row in self.rows if (value := row.mean(metric)) is not None]
            if len(values) > 1:
                best[metric] = max(values) if self.direction(metric) > 0 else min(values)
        return best


def dataset_title(dataset: DatasetInfo) -> str:
    named = [dataset.name]
    if dataset.fold:
        named.append(f"fold {dataset.fold} of {dataset.folds}")
    elif dataset.folds:
        named.append(f"{dataset.folds}-fold cross-validation")
    elif dataset.split:
        named.append(f"{dataset.split} split")
    title = ", ".join([*named, *(f"{key}={value}" for key, value in dataset.options.items())])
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
        "not choose settings, and are not comparable with scores on that split."
    ]


def label(record: Record, with_preset: bool = False, among: Sequence[Record] = ()) -> str:
    """With its version and training labeler, where those tell it from others `among`."""
    named = []
    name = record.details.get("row_name")
    if with_preset and record.preset and record.method != "constant" and not name:
        named.append(record.preset)
    own = [other for other in among if other.method == record.method]
    if len({other.method_version for other in own}) > 1:
        named.append(f"version {record.method_version}")
    if name:
        namesakes = [other for other in own if other.details.get("row_name") == name]
        named += [str(name), *_differences(record, namesakes)]
    else:
        named += [f"{key}={value}" for key, value in sorted(record.overrides.items())]
    alike = [r for r in own if (r.preset, r.overrides) == (record.preset, record.overrides)]
    labelers = {str(other.details.get("training_labeler")) for other in alike}
    if len(labelers) > 1 and (labeler := record.details.get("training_labeler")):
        named.append(f"labels of {labeler}")
    if record.details.get("markup") == "stripped":
        named.append("markup stripped")
    if record.details.get("prose") == "restored":
        named.append("prose restored")
    if record.details.get("chosen_on") == "references" and not record.trained_on:
        named.append("chosen on these references")
    if source := record.trained_on:
        is_own = source.name == "custom" and source.source
        named.append(f"trained on {source.source if is_own else source.name}")
        if source.fold:
            named.append(f"fold {source.fold} of {source.folds}")
    if record.origin:
        named.append(BUNDLED if record.origin == BUNDLED else f"in {record.origin}")
    return f"{record.method} ({', '.join(named)})" if named else record.method


def _differences(record: Record, others: Sequence[Record]) -> list[str]:
    """Its changed settings that one of `others` has otherwise. Long ones keep their ends."""
    return [
        f"{key}={text if len(text := str(value)) <= _LONGEST else '…' + text[-_LONGEST:]}"
        for key, value in sorted(record.overrides.items())
        if any(other.overrides.get(key) != value for other in others)
    ]


def make_rows(records: Iterable[Record]) -> list[Row]:
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record.seed or 0):
        groups[record.row_key].append(record)
    firsts = [each[0] for each in groups.values()]
    presets = {first.preset for first in firsts if first.method != "constant"} - {None}
    rows = [Row(label(each[0], len(presets) > 1, firsts), tuple(each)) for each in groups.values()]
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
    return [
        _ranked(
            make_rows(separate_columns(groups[title, signature])),
            rank_by,
            _suffix(signature, [other for name, other in groups if name == title]),
        )
        for title, signature in sorted(groups)
    ]


def _suffix(signature: str, namesakes: Sequence[str]) -> str:
    """How a board was scored, as far as that differs among the signatures of one title. Where only
    their references differ, a digest stands for those."""
    keys = [key for key in _TELLING if len({parts(each).get(key) for each in namesakes}) > 1]

    def told(signed: str) -> list[str]:
        own = parts(signed)
        return [
            "true labels from a file" if key == "truth" else f"{key} {own[key]}"
            for key in keys
            if key in own
        ]

    named = told(signature)
    if list(map(told, namesakes)).count(named) > 1:
        named.append(f"#{digest(signature)[:6]}")
    return "".join(f", {each}" for each in named)


def _ranked(rows: list[Row], rank_by: str | None, suffix: str) -> Board:
    board = Board(rows, "")
    if rank_by is None:
        choices = [*board.headline, *board.columns, "cider"]
        rank_by = "cider" if "cider" in board.columns else choices[0]
    rank_by = RANKED_AS.get(rank_by, rank_by)

    def rank(row: Row) -> tuple[float, str]:
        value = row.mean(rank_by)
        return math.inf if value is None else -board.direction(rank_by) * value, row.label

    return Board(sorted(rows, key=rank), rank_by, suffix)


def all_columns(records: Iterable[Record]) -> dict[str, Column]:
    """The usual metrics in their own order, and then the others."""
    found = {name: column for record in records for name, column in record.columns.items()}
    return {name: found[name] for name in default_columns() | found if name in found}


def separate_columns(records: Sequence[Record]) -> list[Record]:
    """Where records made one score in different ways, the most common way keeps its name, and each
    other gets a column of its own."""
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for name, column in record.columns.items():
            if record.value(name) is not None:
                uses[name][column.signature] += 1
    usual = {name: max(sorted(counts), key=counts.__getitem__) for name, counts in uses.items()}
    return [_renamed(record, usual) for record in records]


def _renamed(record: Record, usual: dict[str, str]) -> Record:
    marks = {
        name: MARK + digest(column.signature)[:4]
        for name, column in record.columns.items()
        if record.value(name) is not None and column.signature != usual[name]
    }
    if not marks:
        return record

    def moved(values: dict[str, Any]) -> dict[str, Any]:
        return {name + marks.get(name, ""): value for name, value in values.items()}

    titled = {k: replace(c, title=c.title + marks.get(k, "")) for k, c in record.columns.items()}
    return replace(
        record,
        metrics=moved(record.metrics),
        shuffled=moved(record.shuffled),
        gains=moved(record.gains),
        outputs=moved(titled),
        replicates=moved(record.replicates),
    )


def heading(columns: dict[str, Column], name: str) -> str:
    column = columns.get(name) or default_columns().get(name)
    if column is None:
        return name
    return column.title if column.higher_is_better else f"{column.title} ↓"
