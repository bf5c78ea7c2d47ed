"""Scoring, shuffling and comparing any number of systems against one set of references."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from metrics import registry
from metrics.clinical import efficacy
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler
from metrics.clinical.metric import FileLabels
from metrics.core import resampling
from metrics.core.comparison import slice_differences, with_holm
from metrics.core.folds import Folds
from metrics.core.metric import Unavailable
from metrics.core.pairs import Side
from metrics.core.scores import Column, Difference, Score, Scores, Slice, SliceDifference
from metrics.core.slices import Grouping, score_slices
from metrics.core.statistic import Floats, Statistic
from metrics.references import FIRST_LABELER, By, ReferenceSet
from metrics.registry import Entry, MetricSpec

_log = logging.getLogger(__name__)

CORRECTED_APART = "ce13_f1_micro"
"""By default a family of its own in Holm's correction. In the others' family, it would move every
corrected p-value that users have from `compare` already."""


class Scorer(ReferenceSet):
    """Scores lists of predictions that are in the order of `references`.

    `ids` name the rows (default: their positions). Rows with equal `studies` are resampled
    together. `training` reports and the `dataset` name give the r2gen protocol its vocabulary and
    lengths; it is the default when they are given, and r2gen-full otherwise. `metrics` are what
    `--metrics` takes, or `Metric` classes or objects. `labeler` is what `--labeler` takes, or a
    `Labeler`, and an `uncertain` label counts as 0 (absent) or 1 (present). `reference_labels` is
    a file of the true labels by study id, which take the place of the labeler's for the references.
    `attributes` are columns to slice by, such as {"sex": [...]}, with a value for each reference.
    """

    def __init__(
        self,
        references: Sequence[str],
        *,
        ids: Sequence[str] | None = None,
        studies: Sequence[str] | None = None,
        protocol: str | None = None,
        dataset: str | None = None,
        training: Sequence[str] | Folds | None = None,
        metrics: str | Iterable[MetricSpec] = registry.DEFAULT,
        labeler: str | Labeler = "builtin",
        uncertain: int = 0,
        reference_labels: str | Path | None = None,
        attributes: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.metrics = registry.find_all(metrics)
        self.families = tuple(entry.name for entry in self.metrics)
        self._arguments: dict[str, Any] = {"ids": ids, "studies": studies, "protocol": protocol}
        self._arguments |= {"dataset": dataset, "training": training, "uncertain": uncertain}
        super().__init__(
            references,
            labeler=labeler,
            reference_labels=reference_labels,
            attributes=attributes,
            **self._arguments,
        )
        for entry in self.metrics:
            if isinstance(entry.metric, FileLabels):  # a missing study is told before any training
                entry.metric.truth(self.ids, self._study_ids)
        self._scored: tuple[Side, list[Statistic | str]] | None = None
        self._earlier: Scorer | None = None

    @cached_property
    def outputs(self) -> dict[str, Column]:
        """Every score that `score` gives, in order."""
        found: dict[str, Column] = {}
        for entry in self.metrics:
            text = self._text if entry.metric.reads_raw_text else ""
            found |= entry.columns(entry.signature + text)
        return found

    def with_first_labeler(self) -> "Scorer | None":
        """Where the default labeler gives the clinical scores, a scorer of them with the first."""
        first = load_labeler(FIRST_LABELER)
        is_default = self.labeler.name == load_labeler().name != first.name
        if not is_default or "ce" not in self.families or self._truth is not None:
            return None
        if self._earlier is None:
            self._earlier = Scorer(self.raw, metrics=["ce"], labeler=first, **self._arguments)
        return self._earlier

    def unavailable(self) -> dict[str, str]:
        """The outputs that are known to be missing before anything is scored, with the reasons."""
        reasons: dict[str, str] = {}
        for entry in self.metrics:
            try:
                entry.metric.check()
            except Unavailable as error:
                reasons |= {output.name: str(error) for output in entry.metric.outputs}
        return reasons

    def score(self, predictions: Sequence[str], resamples: int = 1000, by: By = ()) -> Scores:
        """Every metric with its interval, on the whole and on the slices of `by`.

        `resamples=0` leaves the intervals out.
        """
        predicted, divided = self._prepare(predictions), self.groupings(by)
        results = self._statistics(predicted, self.metrics)
        self._scored = predicted, results
        replicates = self._bootstrap(results, resamples)
        scores: dict[str, Score] = {}
        per_label: dict[str, dict[str, Any]] = {}
        for entry, result in zip(self.metrics, results, strict=True):
            if isinstance(result, str):
                scores |= _missing(entry, result)
                continue
            values = result.values()
            for name in (output.name for output in entry.metric.outputs):
                scores[name] = _score(entry, values[name], replicates.get(name))
            per_label = per_label or entry.metric.per_label(result)
        return Scores(
            signature=self.signature,
            metrics=scores,
            samples=len(predicted.tokens),
            distinct_reports=len(set(predicted.tokens)),
            empty_reports=predicted.tokens.count(""),
            per_label=per_label,
            replicates=replicates,
            outputs=self.outputs,
            slices=self.slices(predictions, divided, resamples=resamples),
        )

    def statistics(self, predictions: Sequence[str]) -> dict[str, Statistic]:
        """The per-sample rows of each metric that has them. Those of the latest score are kept."""
        predicted = self._prepare(predictions)
        if self._scored is None or self._scored[0] is not predicted:
            self._scored = predicted, self._statistics(predicted, self.metrics)
            for entry, result in zip(self.metrics, self._scored[1], strict=True):
                if isinstance(result, str):  # or a comparison would lose its rows in silence
                    _log.warning(f"{entry.name} is left out: {result}")
        results = zip(self.metrics, self._scored[1], strict=True)
        return {entry.name: each for entry, each in results if isinstance(each, Statistic)}

    def slices(
        self,
        predictions: Sequence[str],
        divided: Sequence[Grouping],
        names: Sequence[str] | None = None,
        resamples: int = 1000,
    ) -> list[Slice]:
        """The scores called `names`, by default all, on each slice."""
        statistics = list(self.statistics(predictions).values())
        names = list(self.outputs) if names is None else names
        return score_slices(statistics, self.studies, divided, names, resamples)

    def shuffled(self, predictions: Sequence[str]) -> dict[str, Score]:
        """The scores with the predictions given to the wrong studies, averaged over shuffles."""
        predicted = self._prepare(predictions)
        scores: dict[str, Score] = {}
        values: dict[str, list[float]] = {}
        entries, shuffle = self.metrics, 0
        wrong_studies = self.folds.wrong_studies if self.folds else resampling.wrong_studies
        while entries := [entry for entry in entries if shuffle < entry.metric.shuffles]:
            moved = predicted.take(wrong_studies(self.studies, shuffle))
            results, working = self._statistics(moved, entries), []
            for entry, result in zip(entries, results, strict=True):
                if isinstance(result, str):
                    scores |= _missing(entry, result)
                    continue
                working.append(entry)
                for name, value in result.values().items():
                    values.setdefault(name, []).append(value)
                    scores[name] = _score(entry, float(np.mean(values[name])), None)
            entries, shuffle = working, shuffle + 1
        return scores

    def roc(self, predictions: Sequence[str], probabilities: Floats | None) -> dict[str, Any]:
        """ROC curves from (samples, 14) `probabilities` if given, else from the reports' labels."""
        source = "reports" if probabilities is None else "probabilities"
        folds = None
        if probabilities is None:
            probabilities = efficacy.ordinal(self._prepare(predictions).labels)
        elif self.folds:  # two models' probabilities are not on one scale
            folds = self.folds.rows
        covered = LABELS if self._truth is None else self._truth.covered
        curves = efficacy.roc_curves(probabilities, self.labels, self.uncertain, covered, folds)
        return {"source": source, "curves": curves}

    def compare(
        self,
        baseline: Sequence[str],
        systems: Mapping[str, Sequence[str]],
        names: Sequence[str] | None = None,
        resamples: int = 10_000,
    ) -> list[Difference]:
        """Each system against the baseline, on those of `names` that can be computed.

        Holm's correction covers every row returned. Without `names` they are the headline outputs,
        and the rows of findings F1 are corrected apart from the others.
        """
        return self.compare_slices(baseline, systems, (), names, resamples)[0]

    def compare_slices(
        self,
        baseline: Sequence[str],
        systems: Mapping[str, Sequence[str]],
        by: By,
        names: Sequence[str] | None = None,
        resamples: int = 10_000,
    ) -> tuple[list[Difference], list[SliceDifference]]:
        """What `compare` gives, and the same on each slice of `by`. The slices are a family of
        their own in Holm's correction, so that asking for them moves no p-value of the whole."""
        apart = CORRECTED_APART if names is None else None
        if names is None:
            names = [name for name, column in self.outputs.items() if column.headline]
        divided, ours = self.groupings(by), self.statistics(baseline)
        before = self._bootstrap(list(ours.values()), resamples)
        found: list[Difference] = []
        sliced: list[SliceDifference] = []
        for system, predictions in systems.items():
            theirs = self.statistics(predictions)
            after = self._bootstrap(list(theirs.values()), resamples)
            pairs = [(ours[metric], theirs[metric]) for metric in ours if metric in theirs]
            for first, second in pairs:
                a, b = first.values(), second.values()
                p = resampling.permutation_p(first, second, self.studies, resamples)
                for name in names:
                    if math.isfinite(gap := b.get(name, math.nan) - a.get(name, math.nan)):
                        low, high = resampling.interval(after[name] - before[name])
                        values = (a[name], b[name], gap)
                        found.append(Difference(system, name, *values, low, high, p[name], 1.0))
            sliced += slice_differences(system, pairs, self.studies, divided, names, resamples)
        return with_holm(found, apart), with_holm(sliced, apart)

    def _statistics(self, predicted: Side, entries: Sequence[Entry]) -> list[Statistic | str]:
        """Each metric's statistic, or the reason why it has none."""
        pairs = self._pairs(predicted)
        results: list[Statistic | str] = []
        for entry in entries:
            try:
                results.append(entry.statistic(pairs))
            except Unavailable as error:
                results.append(str(error))
        return results

    def _bootstrap(self, results: Sequence[Statistic | str], resamples: int) -> dict[str, Floats]:
        statistics = [result for result in results if isinstance(result, Statistic)]
        return resampling.bootstrap(statistics, self.studies, resamples)


def _missing(entry: Entry, reason: str) -> dict[str, Score]:
    return {output.name: Score(None, reason=reason) for output in entry.metric.outputs}


def _score(entry: Entry, value: float, replicates: Floats | None) -> Score:
    if not math.isfinite(value):
        return Score(None, reason=entry.metric.undefined)
    return Score(value, *resampling.interval(replicates))


def score(
    predictions: Sequence[str],
    references: Sequence[str],
    resamples: int = 1000,
    *,
    by: By = (),
    **options: Any,
) -> Scores:
    """Score two aligned lists of reports, and the slices of `by`. `options` are `Scorer`'s."""
    return Scorer(references, **options).score(predictions, resamples, by)
