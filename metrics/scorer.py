"""References prepared once, to score, shuffle and compare any number of systems against."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from metrics import groupings, registry
from metrics.base.errors import InputError, first_few
from metrics.base.files import MAX_CHARACTERS
from metrics.clinical import efficacy
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler, Labels, present
from metrics.clinical.metric import FileLabels
from metrics.clinical.recognition import check_readable
from metrics.clinical.reference_labels import read_label_file
from metrics.core import resampling
from metrics.core.comparison import slice_differences, with_holm
from metrics.core.metric import Unavailable
from metrics.core.pairs import Pairs, Side
from metrics.core.prose import Tokenised
from metrics.core.scores import Column, Difference, Score, Scores, Slice, SliceDifference
from metrics.core.signature import fingerprint, text_fingerprint
from metrics.core.slices import Grouping, Mask, score_slices
from metrics.core.statistic import Floats, Statistic
from metrics.registry import Entry, MetricSpec
from metrics.text.protocols import Protocol

_log = logging.getLogger(__name__)

By = str | Iterable[str]
"""What `--by` takes: normal, finding, length, seen, or a key of `attributes`."""
VERSION = 1
"""Raised whenever a change to the protocols or the resampling moves any score."""
FIRST_LABELER = "builtin:chexpert"
"""The default of the first release. Its signatures stay as that release wrote them."""


class EmptyReferences(InputError):
    """Apart from other bad input, so that a caller can name the file."""


class Scorer:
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
        training: Sequence[str] | None = None,
        metrics: str | Iterable[MetricSpec] = registry.DEFAULT,
        labeler: str | Labeler = "builtin",
        uncertain: int = 0,
        reference_labels: str | Path | None = None,
        attributes: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.metrics = registry.find_all(metrics)
        self.families = tuple(entry.name for entry in self.metrics)
        if uncertain not in (0, 1):
            raise InputError(f"uncertain labels count as 0 or 1, not {uncertain!r}")
        if not len(references):
            raise InputError("there are no references to score against")
        self.ids = [str(row + 1) for row in range(len(references))] if ids is None else list(ids)
        if studies is not None and len(studies) != len(self.ids):
            raise InputError(f"{len(studies)} studies were given for {len(self.ids)} references")
        self.raw = self._checked(references, "reference")
        self.studies = np.unique(self.ids if studies is None else studies, return_inverse=True)[1]
        default = "r2gen-full" if training is None else "r2gen"
        self.protocol = Protocol(protocol or default, dataset, training)
        self.references = self.protocol.references(self.raw)
        if empty := [i for i, text in zip(self.ids, self.references, strict=True) if not text]:
            raise EmptyReferences(f"empty references: {len(empty)}, with id {first_few(empty)}")
        self._study_ids = ids if studies is None else studies
        self._truth = None
        if reference_labels is not None:
            self._truth = read_label_file(reference_labels).truth(self.ids, self._study_ids)
        for entry in self.metrics:
            if isinstance(entry.metric, FileLabels):  # a missing study is told before any training
                entry.metric.truth(self.ids, self._study_ids)
        self.labeler = load_labeler(labeler) if isinstance(labeler, str) else labeler
        self.uncertain = uncertain
        self._true = Side(self.raw, self.references, self._reference_labels)
        self.attributes, self._training = dict(attributes or {}), training
        self._latest: Side | None = None
        self._scored: tuple[Side, list[Statistic | str]] | None = None
        self._earlier: Scorer | None = None
        self._arguments: dict[str, Any] = {"ids": ids, "studies": studies, "protocol": protocol}
        self._arguments |= {"dataset": dataset, "training": training, "uncertain": uncertain}

    @cached_property
    def signature(self) -> str:
        """What all of the metrics share. Each has a signature of its own too, in `outputs`."""
        tokens = fingerprint(f"{i}\t{t}" for i, t in zip(self.ids, self.references, strict=True))
        signature = (
            f"split:{fingerprint(self.ids)[:12]}|references:{tokens[:12]}"
            f"|protocol:{self.protocol.name}|labeler:{self.labeler.name}"
            f"|uncertain:{self.uncertain}|version:{VERSION}"
        )
        if self._truth is not None:
            signature += f"|truth:{self._truth.digest(self.ids)}"
        if self.labeler.name == load_labeler(FIRST_LABELER).name:
            return signature
        return signature + self._text

    @cached_property
    def _text(self) -> str:
        """Labels come from the raw references, which differ where a protocol hides rare words."""
        return f"|text:{text_fingerprint(self.ids, self.raw)}"

    @cached_property
    def outputs(self) -> dict[str, Column]:
        """Every score that `score` gives, in order."""
        found: dict[str, Column] = {}
        for entry in self.metrics:
            text = self._text if entry.metric.reads_raw_text else ""
            found |= entry.columns(entry.signature + text)
        return found

    @property
    def labels(self) -> Labels:
        """The references' labels, from their whole text whatever the protocol cuts."""
        return self._true.labels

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

    @cached_property
    def seen(self) -> Mask | None:
        """Which references are among the training reports word for word; None without those."""
        if self._training is None:
            return None
        known = set(self.protocol.rules.tokenise(self._training))
        return np.array([text in known for text in self.protocol.rules.tokenise(self.raw)])

    def findings(self, predictions: Sequence[str] | None = None) -> dict[str, Mask]:
        """Which references, or else which of `predictions`, have each label that is scored."""
        labels = self.labels if predictions is None else self._prepare(predictions).labels
        found = zip(LABELS, present(labels, self.uncertain).T, strict=True)
        return {k: v for k, v in found if self._truth is None or k in self._truth.covered}

    def groupings(self, by: By) -> list[Grouping]:
        """The slices that each name in `by` stands for."""
        return [self._grouping(spec) for spec in groupings.split_by(by)]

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
        while entries := [entry for entry in entries if shuffle < entry.metric.shuffles]:
            moved = predicted.take(resampling.wrong_studies(self.studies, shuffle))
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
        if probabilities is None:
            probabilities = efficacy.ordinal(self._prepare(predictions).labels)
        covered = LABELS if self._truth is None else self._truth.covered
        curves = efficacy.roc_curves(probabilities, self.labels, self.uncertain, covered)
        return {"source": source, "curves": curves}

    def compare(
        self,
        baseline: Sequence[str],
        systems: Mapping[str, Sequence[str]],
        names: Sequence[str] | None = None,
        resamples: int = 10_000,
    ) -> list[Difference]:
        """Each system against the baseline, on those of `names` that can be computed.

        By default these are the headline outputs. Holm's correction covers every row returned.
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
        return with_holm(found), with_holm(sliced)

    def _grouping(self, spec: str) -> Grouping:
        name, _, edges = spec.partition(":")
        if name not in groupings.BUILT_IN:
            cells = groupings.find_column(name, self.attributes)
            if len(cells) != len(self.ids):
                raise InputError(f"{name} has {len(cells)} values for {len(self.ids)} references")
            return groupings.by_column(spec, cells)
        if name in self.attributes:
            _log.warning(f"{name} is a built-in slice; for your column, use --by column.{name}")
        if name == "length":
            return groupings.by_length(spec, self.raw)
        if edges:
            raise InputError(f"--by {name} has no ranges, so leave out :{edges}")
        if name == "seen":
            if self.seen is None:
                raise InputError("--by seen needs a dataset that has training reports")
            return groupings.by_seen(self.seen)
        if self._truth is None:
            try:
                check_readable(self._pairs(self._true), truth_from_file=False)
            except Unavailable as error:
                raise InputError(f"--by {name} is {error}") from error
        true = self.findings()
        return groupings.by_normal(true) if name == "normal" else groupings.by_finding(true)

    def _reference_labels(self) -> Labels:
        return self.labeler.label(self.raw) if self._truth is None else self._truth.labels

    def _checked(self, reports: Sequence[str], kind: str) -> list[str]:
        if isinstance(reports, str):
            raise InputError(f"{kind}s must be a list of strings, not one string")
        if len(reports) != len(self.ids):
            raise InputError(f"there are {len(reports)} {kind}s for {len(self.ids)} references")
        for name, report in zip(self.ids, reports, strict=True):
            if not isinstance(report, str):
                raise InputError(f"{kind} {name} is {type(report).__name__}, not text")
            if len(report) > MAX_CHARACTERS:
                raise InputError(f"{kind} {name} is over the {MAX_CHARACTERS:,} character limit")
        return Tokenised(reports) if isinstance(reports, Tokenised) else list(reports)

    def _prepare(self, predictions: Sequence[str]) -> Side:
        """The latest system is kept: a record scores, shuffles and plots the same reports."""
        raw, labeler = self._checked(predictions, "prediction"), self.labeler
        if (
            self._latest is None
            or self._latest.raw != raw
            or type(self._latest.raw) is not type(raw)
        ):
            self._latest = Side(raw, self.protocol.predictions(raw), lambda: labeler.label(raw))
        return self._latest

    def _pairs(self, predicted: Side) -> Pairs:
        covered = None if self._truth is None else self._truth.covered
        facts = (self._study_ids, self.labeler.name, covered)
        return Pairs(predicted, self._true, self.ids, self.uncertain, *facts)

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
