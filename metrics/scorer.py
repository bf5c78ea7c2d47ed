"""References prepared once, to score, shuffle and compare any number of systems against."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from metrics.base.errors import InputError, first_few, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.clinical import efficacy
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler, Labels, unmentioned
from metrics.core import resampling
from metrics.core.scores import Difference, Score, Scores
from metrics.core.statistic import Floats, Statistic
from metrics.text.meteor import MeteorError, meteor
from metrics.text.ngrams import Overlap, bleu, cider
from metrics.text.protocols import Protocol
from metrics.text.rouge import rouge_l

VERSION = 1
"""Raised whenever a change here moves any score."""
FAMILIES = ("bleu", "meteor", "rouge", "cider", "ce")
HEADLINE = ("bleu_4", "meteor", "rouge_l", "cider", "ce_f1_macro", "ce_f1_micro")
DEALS = 5


def fingerprint(ids: Iterable[str]) -> str:
    """SHA-256 of the sorted ids, joined by newlines."""
    return hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()


def metric_names() -> list[str]:
    """Every name that `Scores.metrics` can hold."""
    nothing = unmentioned(1)
    text = [f"bleu_{n}" for n in range(1, 5)] + ["meteor", "rouge_l", "cider"]
    return text + list(efficacy.clinical(nothing, nothing, 0).values())


class EmptyReferences(InputError):
    """Apart from other bad input, so that a caller can name the file."""


class Scorer:
    """Scores lists of predictions that are in the order of `references`.

    `ids` name the rows (default: their positions). Rows with equal `studies` are resampled
    together. `training` reports and the `dataset` name give the r2gen protocol its vocabulary and
    lengths; it is the default when they are given, and r2gen-full otherwise.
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
        metrics: Iterable[str] = FAMILIES,
        labeler: str | Labeler = "builtin",
        uncertain: int = 0,
    ) -> None:
        self.families = tuple(metrics)
        for family in self.families:
            if family not in FAMILIES:
                raise unknown("metric", family, FAMILIES)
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
        self.labeler = load_labeler(labeler) if isinstance(labeler, str) else labeler
        self.uncertain = uncertain

    @cached_property
    def signature(self) -> str:
        texts = fingerprint(f"{i}\t{t}" for i, t in zip(self.ids, self.references, strict=True))
        return (
            f"split:{fingerprint(self.ids)[:12]}|references:{texts[:12]}"
            f"|protocol:{self.protocol.name}|labeler:{self.labeler.name}"
            f"|uncertain:{self.uncertain}|version:{VERSION}"
        )

    @cached_property
    def labels(self) -> Labels:
        """The references' labels, from their whole text whatever the protocol cuts."""
        return self.labeler.label(self.raw)

    def score(self, predictions: Sequence[str], resamples: int = 1000) -> Scores:
        """Every metric with its interval; `resamples=0` leaves the intervals out."""
        texts, labels = self._prepare(predictions)
        statistics, missing = self._statistics(texts, labels)
        replicates = resampling.bootstrap(list(statistics.values()), self.studies, resamples)
        scores = {}
        for family in filter(self.families.__contains__, FAMILIES):
            if family in missing:
                scores[family] = Score(None, reason=missing[family])
                continue
            for name, value in statistics[family].values().items():
                scores[name] = _score(value, replicates.get(name))
        return Scores(
            signature=self.signature,
            metrics=scores,
            samples=len(texts),
            distinct_reports=len(set(texts)),
            empty_reports=texts.count(""),
            per_label=efficacy.per_label(statistics["ce"]) if "ce" in statistics else {},
            replicates=replicates,
        )

    def shuffled(self, predictions: Sequence[str]) -> dict[str, Score]:
        """The scores with the predictions dealt to the wrong studies, averaged over a few deals."""
        texts, labels = self._prepare(predictions)
        values: dict[str, list[float]] = {}
        reasons: dict[str, str] = {}
        for deal in range(DEALS):
            rows = resampling.wrong_studies(self.studies, deal)
            dealt = [texts[row] for row in rows], None if labels is None else labels[rows]
            statistics, missing = self._statistics(*dealt, skip=reasons)
            reasons |= missing
            for statistic in statistics.values():
                for name, value in statistic.values().items():
                    values.setdefault(name, []).append(value)
        scores = {name: _score(float(np.mean(each)), None) for name, each in values.items()}
        return scores | {name: Score(None, reason=reason) for name, reason in reasons.items()}

    def roc(self, predictions: Sequence[str], probabilities: Floats | None) -> dict[str, Any]:
        """ROC curves from (samples, 14) `probabilities` if given, else from the reports' labels."""
        source = "reports" if probabilities is None else "probabilities"
        if probabilities is None:
            probabilities = efficacy.ordinal(self.labeler.label(predictions))
        curves = efficacy.roc_curves(probabilities, self.labels, self.uncertain)
        return {"source": source, "curves": curves}

    def compare(
        self,
        baseline: Sequence[str],
        systems: Mapping[str, Sequence[str]],
        names: Sequence[str] = HEADLINE,
        resamples: int = 10_000,
    ) -> list[Difference]:
        """Each system against the baseline, on those of `names` that can be computed.

        Holm's correction covers every row returned.
        """
        first, _ = self._statistics(*self._prepare(baseline))
        before = resampling.bootstrap(list(first.values()), self.studies, resamples)
        found = []
        for system, predictions in systems.items():
            second, _ = self._statistics(*self._prepare(predictions))
            after = resampling.bootstrap(list(second.values()), self.studies, resamples)
            for family in filter(second.__contains__, first):
                a, b = first[family].values(), second[family].values()
                p = resampling.permutation_p(first[family], second[family], self.studies, resamples)
                for name in names:
                    if not math.isnan(gap := b.get(name, math.nan) - a.get(name, math.nan)):
                        low, high = resampling.interval(after[name] - before[name])
                        values = (a[name], b[name], gap)
                        found.append(Difference(system, name, *values, low, high, p[name], 1.0))
        adjusted = resampling.holm([row.p for row in found])
        return [replace(row, p_holm=p) for row, p in zip(found, adjusted, strict=True)]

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
        return list(reports)

    def _prepare(self, predictions: Sequence[str]) -> tuple[list[str], Labels | None]:
        predictions = self._checked(predictions, "prediction")
        labels = self.labeler.label(predictions) if "ce" in self.families else None
        return self.protocol.predictions(predictions), labels

    def _statistics(
        self, texts: Sequence[str], labels: Labels | None, skip: Iterable[str] = ()
    ) -> tuple[dict[str, Statistic], dict[str, str]]:
        """Each family's statistic, and for those that have none, the reason."""
        wanted = set(self.families).difference(skip)
        found: dict[str, Statistic] = {}
        missing: dict[str, str] = {}
        if wanted & {"bleu", "cider"}:
            overlap = Overlap(texts, self.references)
        if "bleu" in wanted:
            found["bleu"] = bleu(overlap)
        if "meteor" in wanted:
            try:
                found["meteor"] = meteor(texts, self.references)
            except MeteorError as error:
                missing["meteor"] = str(error)
        if "rouge" in wanted:
            found["rouge"] = rouge_l(texts, self.references)
        if "cider" in wanted and len(set(self.references)) == 1:
            missing["cider"] = "undefined: it needs at least two different references"
        elif "cider" in wanted:
            found["cider"] = cider(overlap)
        if labels is not None:
            found["ce"] = efficacy.clinical(labels, self.labels, self.uncertain)
        return found, missing


def _score(value: float, replicates: Floats | None) -> Score:
    if math.isnan(value):
        return Score(None, reason="undefined: the references hold only one class")
    return Score(value, *resampling.interval(replicates))


def score(
    predictions: Sequence[str], references: Sequence[str], resamples: int = 1000, **options: Any
) -> Scores:
    """Score two aligned lists of reports. `options` are those of `Scorer`."""
    return Scorer(references, **options).score(predictions, resamples)
