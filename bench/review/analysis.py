"""What readers found: each method's errors, their agreement, and each metric's with them.

Ratings are arrays over the page's reports, with NaN for what is unrated. A study counts once
however many readers rated it, and every interval resamples whole patients.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from bench.review.key import Key, read_key
from bench.review.ratings import Reader, read_readers
from leaderboards.render import formats
from leaderboards.tables.table import MISSING, Cell, Table, interval_text, number_cell
from metrics.base.errors import InputError
from metrics.clinical.errors import KINDS
from metrics.core.estimate import FEWEST_STUDIES, LEVEL, Estimate, Verdict, verdicts
from metrics.core.metric import Floats, Statistic, mean_of, ratio
from metrics.core.resampling import bootstrap
from metrics.core.scores import Score

_RESAMPLES = 1000
_TITLES = {"errors": "All errors", **KINDS, "preferred": "Preferred"}
_TESTED = ("errors", "preferred")


@dataclass(frozen=True)
class Review:
    """The result of a reader study. It prints as the command's tables."""

    dataset: str
    studies: int
    """How many the page has."""
    readers: dict[str, dict[str, int]]
    """For each, how many studies have all of their `errors` counted, and a report `preferred`."""
    methods: dict[str, dict[str, Score]]
    """For each, its `errors` per report, those of each kind, and its share of `preferred`."""
    differences: dict[tuple[str, str, str], Verdict]
    """One method minus another, on `errors` and on `preferred`."""
    agreement: dict[str, Score]
    """Krippendorff's alpha between the readers, on each of those. Empty with one reader."""
    reader_taus: dict[tuple[str, str], Score]
    """Kendall's tau-b between two readers' errors."""
    metric_taus: dict[str, Score]
    """Kendall's tau-b of each metric with the readers' mean errors; positive if they agree."""
    metric_reports: dict[str, int]
    """How many rated reports each metric has a score for."""
    ratings: list[dict[str, Any]] = field(repr=False)
    """Unblinded, with a row for each reader, study and method that counts."""

    def __str__(self) -> str:
        return "\n".join(formats.plain(table) for table in _tables(self) if table.rows)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "differences": [
                {"method": one, "minus": other, "on": name} | asdict(verdict)
                for (one, other, name), verdict in self.differences.items()
            ],
            "reader_taus": [{"readers": k} | asdict(tau) for k, tau in self.reader_taus.items()],
        }


def read(key_file: Path, paths: Sequence[Path]) -> Review:
    key = read_key(key_file)
    readers = read_readers(key, key_file, paths)
    shown = [report for study in key.studies for report in study.reports.values()]
    sizes = [len(study.reports) for study in key.studies]
    studies = np.repeat(np.arange(len(sizes)), sizes)
    units = np.array([study.unit for study in key.studies])[studies]
    written = {m: np.array([m in report.methods for report in shown]) for m in key.methods}

    rated = np.stack([_ratings(key, reader) for reader in readers])
    values = dict(zip(_TITLES, rated.transpose(2, 0, 1), strict=True))
    if np.isnan(rated).all():
        raise InputError("no reader has finished a study yet: each report needs all six counts")
    # A tie splits its study's one vote among the methods in it.
    tied = np.zeros((len(sizes), len(readers)))
    np.add.at(tied, studies, (values["preferred"] * [len(each.methods) for each in shown]).T)
    votes = values["preferred"] / tied[studies].T
    means = {name: _mean(each) for name, each in (values | {"preferred": votes}).items()}

    found = {
        method: {name: _average(each[own], units[own]) for name, each in means.items()}
        for method, own in written.items()
    }
    gaps = {
        (one, other, name): found[one][name].minus(found[other][name])
        for one, other in combinations(key.methods, 2)
        for name in _TESTED
        if found[one][name].units
    }
    # Where a study has one report, the readers had no preference to agree on.
    chosen = np.where(np.array(sizes)[studies] > 1, values["preferred"], np.nan)
    compared = values | {"preferred": chosen} if len(readers) > 1 else {}
    totals = dict(zip((reader.name for reader in readers), values["errors"], strict=True))
    scores = {
        name: direction * np.array([report.scores.get(name, np.nan) for report in shown])
        for name, direction in key.metrics.items()
    }

    return Review(
        dataset=key.dataset,
        studies=len(key.studies),
        readers={
            reader.name: {k: len(set(studies[~np.isnan(values[k][row])])) for k in _TESTED}
            for row, reader in enumerate(readers)
        },
        methods={m: {name: _score(each) for name, each in own.items()} for m, own in found.items()},
        differences=verdicts(gaps),
        agreement={name: _score(alpha(each, units)) for name, each in compared.items()},
        reader_taus={
            (one, other): _score(kendall_tau(totals[one], totals[other], units))
            for one, other in combinations(totals, 2)
        },
        metric_taus={
            name: _score(kendall_tau(own, -means["errors"], units)) for name, own in scores.items()
        },
        metric_reports={
            name: int(np.isfinite(own + means["errors"]).sum()) for name, own in scores.items()
        },
        ratings=[
            {"reader": reader.name, "id": key.studies[study].id, "method": method}
            | {k: None if np.isnan(v) else int(v) for k, v in zip(_TITLES, row, strict=True)}
            for reader, rows in zip(readers, rated, strict=True)
            for study, report, row in zip(studies, shown, rows, strict=True)
            if not np.isnan(row).all()
            for method in report.methods
        ],
    )


def _ratings(key: Key, reader: Reader) -> Floats:
    """(reports, `_TITLES`). A study's errors count only if all of them were counted, so that every
    method is judged on the same studies."""
    rows = []
    for place, study in enumerate(key.studies):
        counts = np.array(
            [
                [reader.counts.get((place, at, kind), np.nan) for kind in KINDS]
                for at in study.reports
            ],
            float,
        )
        best = reader.best.get(place)
        if np.isnan(counts).any():
            counts[:] = np.nan
        elif len(study.reports) == 1:  # all methods wrote the same, which is a tie
            best = frozenset(study.reports)
        preferred = [letter in best if best else np.nan for letter in study.reports]
        rows.append(np.column_stack([counts.sum(1), counts, preferred]))
    return np.concatenate(rows)


def _mean(values: Floats) -> Floats:
    """Over the readers who rated each report."""
    return ratio(np.nansum(values, 0), np.isfinite(values).sum(0).astype(float), np.nan)


def _estimate(statistic: Statistic, units: Any) -> Estimate:
    """Of a statistic that gives a "value", and has a row for each of `units`."""
    distinct, numbers = np.unique(units, return_inverse=True)
    resamples = _RESAMPLES if len(distinct) >= FEWEST_STUDIES else 0
    with np.errstate(all="ignore"):
        replicates = bootstrap([statistic], numbers, resamples).get("value")
        value = statistic.values()["value"]
    # A value that rests on a study or two is undefined without them, and the rest would look exact.
    if replicates is not None and np.isnan(replicates).mean() > LEVEL / 2:
        replicates = None
    return Estimate(value, replicates, len(distinct))


def _average(values: Floats, units: Any) -> Estimate:
    known = np.isfinite(values)
    return _estimate(mean_of("value", values[known]), units[known])


def alpha(values: Floats, units: Any) -> Estimate:
    """Krippendorff's, for intervals, of (readers, reports). For 0 and 1 it is the nominal one."""
    paired = np.isfinite(values).sum(0) > 1
    values = values[:, paired]
    count, total, squares = (
        np.nansum(values**power * np.isfinite(values), 0) for power in range(3)
    )
    within = (count * squares - total**2) / (count - 1)

    def finish(sums: Floats) -> dict[str, Floats]:
        n, total, squares, within = np.moveaxis(sums, -1, 0)
        return {"value": 1 - ratio(within * (n - 1), n * squares - total**2, np.nan)}

    rows = np.column_stack([count, total, squares, within]).astype(float)
    return _estimate(Statistic(rows, finish), units[paired])


def kendall_tau(one: Floats, other: Floats, units: Any) -> Estimate:
    """Tau-b, over the reports that have both values. Its three sums over pairs are quadratic in how
    often each unit is drawn, which gives all resamples at once: scipy would take seconds."""
    known = np.isfinite(one) & np.isfinite(other)
    distinct, numbers = np.unique(units[known], return_inverse=True)
    members = np.eye(len(distinct))[numbers]
    x, y = (np.sign(np.subtract.outer(each[known], each[known])) for each in (one, other))
    forms = [members.T @ pairs @ members for pairs in (x * y, x * x, y * y)]

    def finish(drawn: Floats) -> dict[str, Floats]:
        both, first, second = (((drawn @ form) * drawn).sum(-1) for form in forms)
        return {"value": both / np.sqrt(first * second)}

    return _estimate(Statistic(np.eye(len(distinct)), finish), distinct)


def _score(estimate: Estimate) -> Score:
    if np.isfinite(estimate.value):
        return estimate.score()
    return Score(None, reason="undefined: " + ("nothing varies" if estimate.units else "not rated"))


def _cell(score: Score) -> Cell:
    if score.value is None:
        return Cell(MISSING)
    return Cell(f"{score.value:z.3f} {interval_text(score.low, score.high)}".strip(), score.value)


def _verdict(one: str, other: str, name: str, verdict: Verdict) -> Cell:
    if verdict.sign is None:
        return Cell(f"none: {verdict.no_verdict}")
    if not verdict.sign:
        return Cell("not significant")
    return Cell(f"{one if (verdict.sign > 0) == (name == 'preferred') else other} is better")


def _tables(review: Review) -> list[Table]:
    progress = [
        f"{name} counted the errors of {own['errors']} of the {review.studies} studies, "
        f"and has a preference in {own['preferred']}."
        for name, own in review.readers.items()
    ]
    methods = Table(
        f"Readers' errors per report, on {review.dataset}",
        ["Rating", *review.methods],
        [
            [Cell(title), *(_cell(own[name]) for own in review.methods.values())]
            for name, title in _TITLES.items()
        ],
        [
            "Preferred is the share of the studies' votes; a tie splits its vote.",
            "The 95% intervals resample patients or studies. They are about these readers, and "
            "these very reports.",
            *progress,
        ],
    )
    differences = Table(
        "Differences between methods",
        ["Methods", "Rating", "Difference", "p (Holm)", "Verdict"],
        [
            [
                Cell(f"{one} minus {other}"),
                Cell(_TITLES[name]),
                _cell(Score(verdict.difference, verdict.low, verdict.high)),
                number_cell(verdict.p_holm),
                _verdict(one, other, name, verdict),
            ]
            for (one, other, name), verdict in review.differences.items()
        ],
    )
    agreement = Table(
        "Agreement between readers",
        ["Measure", "Value"],
        [[Cell(f"Alpha: {_TITLES[k]}"), _cell(score)] for k, score in review.agreement.items()]
        + [[Cell(f"Tau: {a} with {b}"), _cell(tau)] for (a, b), tau in review.reader_taus.items()],
        [
            "Krippendorff's alpha over all readers, and Kendall's tau-b on all errors. 1 is full "
            "agreement, and 0 is chance. n/a: no two readers rated it, or nothing varies."
        ],
    )
    ranked = sorted(review.metric_taus.items(), key=lambda each: -(each[1].value or 0))
    undefined = ", ".join(name for name, tau in ranked if tau.value is None)
    taus = Table(
        "Each metric's agreement with the readers' errors",
        ["Metric", "Reports", "Kendall's tau-b"],
        [
            [Cell(name), number_cell(review.metric_reports[name], "d"), _cell(tau)]
            for name, tau in ranked
            if tau.value is not None
        ],
        [
            "A tau is positive if the metric favours the reports with fewer errors. "
            "One that rests on very few studies has no interval.",
            *(
                [f"No tau, since the scores or the errors do not vary: {undefined}."]
                * bool(undefined)
            ),
        ],
    )
    return [methods, differences, agreement, taus]
