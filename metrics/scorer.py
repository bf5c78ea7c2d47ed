"""Scoring, shuffling and comparing any number of systems against one set of references."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from metrics import registry
from metrics.base.errors import first_few
from metrics.clinical import efficacy, errors
from metrics.clinical.efficacy import FileLabels
from metrics.clinical.labels import LABELS, Labeler
from metrics.clinical.reference_labels import Truth
from metrics.core import resampling
from metrics.core.estimate import Estimate, verdicts
from metrics.core.metric import Floats, Side, Statistic, Unavailable
from metrics.core.scores import Column, Difference, Score, Scores, Slice, SliceDifference
from metrics.groupings import Grouping, Mask, Part, score_parts, score_slices
from metrics.references import By, Folds, ReferenceSet
from metrics.registry import Entry, MetricSpec
from metrics.text.ngrams import ORDERS

_log = logging.getLogger(__name__)

System = Sequence[str] | Sequence[Sequence[str]]
"""One list of reports, or for a trained method a list of them with one for each seed."""
_ALSO_COMPARED = ("bleu_1", "bleu_2", "bleu_3")
Columns = dict[str, Sequence[str | float | None]]

_COUNT_NAMES = {
    "bleu": [
        *(f"{kind}_{n}" for kind in ("matches", "ngrams") for n in range(1, ORDERS + 1)),
        "prediction_length",
        "reference_length",
    ],
    "finding_errors": errors.COLUMNS,
}
_FROM_LABELS = "ce"


class Scorer(ReferenceSet):
    """Scores lists of predictions that are in the order of `references`.

    `ids` name the rows (default: their positions). Rows with equal `studies` or equal `patients`
    are resampled together; a patient that is None or empty is unknown. `training` reports and the
    `dataset` name give the r2gen protocol its vocabulary and lengths; it is the default when they
    are given, and r2gen-full otherwise. `metrics` are what
    `--metrics` takes, or `Metric` classes or objects. `labeler` is what `--labeler` takes, or a
    `Labeler`, and an `uncertain` label counts as 0 (absent) or 1 (present). `reference_labels` is
    a file of the true labels by study id, which take the place of the labeler's for the references.
    If every reference is then "", only the labels are scored.
    `attributes` are columns to slice by, such as {"sex": [...]}, with a value for each reference.
    """

    def __init__(
        self,
        references: Sequence[str],
        *,
        ids: Sequence[str] | None = None,
        studies: Sequence[str] | None = None,
        patients: Sequence[str | None] | None = None,
        protocol: str | None = None,
        dataset: str | None = None,
        training: Sequence[str] | Folds | None = None,
        metrics: str | Iterable[MetricSpec] = registry.DEFAULT,
        labeler: str | Labeler = "builtin",
        uncertain: int = 0,
        reference_labels: str | Path | Truth | None = None,
        attributes: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.metrics = registry.find_all(metrics)
        super().__init__(
            references,
            ids=ids,
            studies=studies,
            patients=patients,
            protocol=protocol,
            dataset=dataset,
            training=training,
            labeler=labeler,
            uncertain=uncertain,
            reference_labels=reference_labels,
            attributes=attributes,
        )
        if not self.has_reports:
            self.metrics = _without_text(self.metrics)
        self.families = tuple(entry.name for entry in self.metrics)
        for entry in self.metrics:
            if isinstance(entry.metric, FileLabels):  # a missing study is told before any training
                entry.metric.truth(self.ids, self._study_ids)
        self._scored: tuple[Side, list[Statistic | str]] | None = None

    @cached_property
    def outputs(self) -> dict[str, Column]:
        """Every score that `score` gives, in order."""
        found: dict[str, Column] = {}
        for entry in self.metrics:
            text = self._text if entry.metric.reads_raw_text else ""
            found |= entry.columns(entry.signature + text)
        return found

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
                scores[name] = _score(
                    entry, Estimate(values[name], replicates.get(name), self.units)
                )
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
            missing=self.missing(predictions),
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
        return self._shuffled(predictions, 0)[0]

    def shuffled_and_gains(
        self, predictions: Sequence[str], scores: Scores
    ) -> tuple[dict[str, Score], dict[str, Score]]:
        """`shuffled`, and each headline score of `scores` minus it, with the paired interval."""
        resamples = max(map(len, scores.replicates.values()), default=0)
        shuffled, replicates = self._shuffled(predictions, resamples)
        gains = {}
        for name, each in replicates.items():
            ours, theirs = scores[name].value, shuffled[name].value
            if self.outputs[name].headline and ours is not None and theirs is not None:
                paired = scores.replicates[name] - np.mean(each, axis=0)
                gain = Estimate(ours - theirs, paired, self.units)
                gains[name] = Score(gain.value, *gain.interval())
        return shuffled, gains

    def _shuffled(
        self, predictions: Sequence[str], resamples: int
    ) -> tuple[dict[str, Score], dict[str, list[Floats]]]:
        """With each shuffle's resamples."""
        predicted = self._prepare(predictions)
        replicates: dict[str, list[Floats]] = {}
        scores: dict[str, Score] = {}
        values: dict[str, list[float]] = {}
        entries, shuffle = self.metrics, 0
        wrong_studies = self.folds.wrong_studies if self.folds else resampling.wrong_studies
        while entries := [entry for entry in entries if shuffle < entry.metric.shuffles]:
            moved = predicted.take(wrong_studies(self._swapped, shuffle))
            results, working = self._statistics(moved, entries), []
            for name, resampled in self._bootstrap(results, resamples).items():
                replicates.setdefault(name, []).append(resampled)
            for entry, result in zip(entries, results, strict=True):
                if isinstance(result, str):
                    scores |= _missing(entry, result)
                    continue
                working.append(entry)
                for name, value in result.values().items():
                    values.setdefault(name, []).append(value)
                    scores[name] = _score(entry, Estimate(float(np.mean(values[name])), None, 0))
            entries, shuffle = working, shuffle + 1
        return scores, replicates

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

    def by_finding(
        self, predictions: Sequence[str], probabilities: Floats | None, resamples: int = 1000
    ) -> dict[str, dict[str, Score]]:
        """Precision, recall, F1 and ROC-AUC with their intervals, for each label that is scored and
        for `macro` and `micro`. With (samples, 14) `probabilities`, also `probability_auc`."""
        true = self.findings()
        statistic = efficacy.by_finding(self.statistics(predictions)[_FROM_LABELS], list(true))
        values, replicates = statistic.values(), self._bootstrap([statistic], resamples)
        if probabilities is not None:
            areas = efficacy.resampled_areas(probabilities, true, self.studies, resamples)
            values |= {name: float(each[0]) for name, each in areas.items()}
            replicates |= {name: each[1:] for name, each in areas.items()}
        found: dict[str, dict[str, Score]] = {}
        for name, value in values.items():
            label, rate = name.split(":")
            estimate = Estimate(value, replicates.get(name), self.units)
            found.setdefault(label, {})[rate] = (
                Score(None) if math.isnan(value) else estimate.score()
            )
        return found

    def compare(
        self,
        baseline: System,
        systems: Mapping[str, System],
        names: Sequence[str] | None = None,
        resamples: int = 1000,
    ) -> list[Difference]:
        """Each system against the baseline, on those of `names` that can be computed: by default
        the headline outputs and BLEU-1 to 3. Holm's correction covers every row that is tested.

        A list of reports gets a verdict about those reports. For a verdict about a trained method,
        give a list of such lists, one for each seed; it takes at least two.
        """
        return self.compare_slices(baseline, systems, (), names, resamples)[0]

    def compare_slices(
        self,
        baseline: System,
        systems: Mapping[str, System],
        by: By,
        names: Sequence[str] | None = None,
        resamples: int = 1000,
    ) -> tuple[list[Difference], list[SliceDifference]]:
        """What `compare` gives, and the same on each slice of `by`. The slices are a family of
        their own in Holm's correction, so that asking for them moves no p-value of the whole."""
        if names is None:
            names = [k for k, each in self.outputs.items() if each.headline or k in _ALSO_COMPARED]
        masks = {(g.by, k): m for g in self.groupings(by) for k, m in g.masks.items() if m.any()}
        before = self._estimates(baseline, list(masks.values()), resamples)
        after = {k: self._estimates(v, list(masks.values()), resamples) for k, v in systems.items()}

        def tested(places: range) -> Iterator[tuple[int, dict[str, Any]]]:
            gaps = {
                (system, place, name): parts[place][name].minus(before[place][name])
                for system, parts in after.items()
                for place in places
                for name in names
                if name in parts[place] and name in before[place]
            }
            for (system, place, name), verdict in verdicts(gaps).items():
                fields = {
                    "system": system,
                    "metric": name,
                    "baseline_value": before[place][name].value,
                    "system_value": after[system][place][name].value,
                    "baseline_seeds": _seed_count(baseline),
                    "system_seeds": _seed_count(systems[system]),
                }
                yield place, fields | vars(verdict)

        slices: list[dict[str, Any]] = [
            {"by": b, "slice": k, "samples": int(m.sum())} for (b, k), m in masks.items()
        ]
        return (
            [Difference(**fields) for _, fields in tested(range(1))],
            [SliceDifference(**f, **slices[at - 1]) for at, f in tested(range(1, len(before)))],
        )

    def _estimates(self, system: System, masks: Sequence[Mask], resamples: int) -> list[Part]:
        """The scores that are defined for every seed, on the whole and then on each mask."""
        trained = _seed_count(system) is not None
        by_seed: list[list[Part]] = []
        for reports in cast(Sequence[Sequence[str]], system if trained else [system]):
            statistics = list(self.statistics(reports).values())
            replicates = self._bootstrap(statistics, resamples)
            whole = {
                name: Estimate(value, replicates.get(name), self.units)
                for statistic in statistics
                for name, value in statistic.values().items()
            }
            by_seed.append([whole, *score_parts(statistics, self.studies, masks, resamples)])
        return [
            {
                name: Estimate.mean([seed[name] for seed in seeds], trained)
                for name in seeds[0]
                if all(name in seed and math.isfinite(seed[name].value) for seed in seeds)
            }
            for seeds in zip(*by_seed, strict=True)
        ]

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


def _without_text(entries: Sequence[Entry]) -> list[Entry]:
    """The metrics for references that are labels alone."""
    files = [entry for entry in entries if isinstance(entry.metric, FileLabels)]
    if others := [e.name for e in entries if e not in files and e.name not in registry.DEFAULT]:
        _log.warning(f"the references are labels, with no reports for {', '.join(others)}")
    return [registry.find(_FROM_LABELS), *files]


def _missing(entry: Entry, reason: str) -> dict[str, Score]:
    return {output.name: Score(None, reason=reason) for output in entry.metric.outputs}


def _score(entry: Entry, estimate: Estimate) -> Score:
    if not math.isfinite(estimate.value):
        return Score(None, reason=entry.metric.undefined)
    return estimate.score()


def _seed_count(system: System) -> int | None:
    """None for one list of reports."""
    is_nested = len(system) and all(isinstance(each, list | tuple) for each in system)
    return len(system) if is_nested else None


def score(
    predictions: Sequence[str],
    references: Sequence[str],
    resamples: int = 1000,
    *,
    by: By = (),
    **options: Any,
) -> Scores:
    """Score two aligned lists of reports, and the slices of `by`. `options` are `Scorer`'s."""
    scores = Scorer(references, **options).score(predictions, resamples, by)
    if missing := list(scores.missing):
        share = f"{len(missing)} of the {scores.samples}"
        _log.warning(f"{share} predictions are no reports: {first_few(missing)}")
    return scores


def per_study(scorer: Scorer, predictions: Sequence[str]) -> Columns:
    """The ids, each score of each study alone, the labels of both sides as 0 or 1, and the counts
    that a corpus-level metric sums. An undefined score is None."""
    statistics = scorer.statistics(predictions)
    scores: Columns = {}
    counts: Columns = {}
    for metric, statistic in statistics.items():
        with np.errstate(all="ignore"):
            alone = statistic.finish(statistic.rows)
        for name, values in alone.items():
            scores[name] = [v if math.isfinite(v) else None for v in values.tolist()]
        if metric != _FROM_LABELS and not _is_mean(statistic):
            names = _COUNT_NAMES.get(metric) or range(1, statistic.rows.shape[1] + 1)
            for part, column in zip(names, statistic.rows.T.tolist(), strict=True):
                counts[f"{metric}:{part}"] = column
    labels: Columns = {}
    if _FROM_LABELS in statistics:
        for side, reports in (("reference", None), ("prediction", predictions)):
            for label, mask in scorer.findings(reports).items():
                labels[f"{side}:{label}"] = mask.astype(int).tolist()
    return {"id": scorer.ids, **scores, **labels, **counts}


def _is_mean(statistic: Statistic) -> bool:
    with np.errstate(all="ignore"):
        alone = statistic.finish(statistic.rows)
    whole = statistic.values()
    return all(math.isclose(alone[name].mean(), whole[name], rel_tol=1e-12) for name in whole)
