"""Anyone's reports: their scores, the differences between systems, and their labels."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench import comparing, scoring
from bench.datasets import Dataset, DatasetReader
from bench.runs.results import ScoringOptions
from leaderboards import pretraining
from metrics.base.errors import InputError
from metrics.base.settings import split_list
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler, Labels
from metrics.readers.reports import Reading
from metrics.registry import DEFAULT, MetricSpec


def score(
    predictions: str | Path | Iterable[str],
    references: str | Path | Iterable[str] | None = None,
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    split: str = "test",
    protocol: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
    column: str | None = None,
    reference_column: str | None = None,
    id_column: str | None = None,
    reference_id_column: str | None = None,
    match_by_order: bool = False,
    strip_markup: bool = False,
    keep_markup: bool = False,
    restore_prose: bool = False,
    by: str | Sequence[str] = (),
    constant: bool = True,
    per_study: str | Path | None = None,
    name: str | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    inputs: str | Sequence[str] | None = None,
    pretrained_on: str | Sequence[str] | None = None,
) -> scoring.Scored:
    """Score anyone's predictions, with 95% intervals and their gain over the best constant report.

    predictions: a file, a run folder, or a list of reports in the order of the references.
    references: a file or a list. Or else `dataset`, `data` and `split` name them. By default they
        are a run's own, or stand beside the predictions in their file.
    protocol, metrics, labeler, uncertain, reference_labels: as for `metrics.Scorer`.
    column, reference_column, id_column, reference_id_column: the columns of the files, where they
        cannot be told from their names. Several are joined with `+`.
    match_by_order: match row for row, whatever ids there are.
    strip_markup: remove markup from the references and from a run's reports too, and score
        what cannot be removed as text.
    keep_markup: leave it in the predictions.
    restore_prose: give lower-case reports capitals, for the metrics that read ordinary text.
    by: what to slice the scores by.
    constant: False leaves out the constant reports, which saves a little time.
    per_study: a `.csv` file to write each study's scores and labels to.
    name: save the predictions as a leaderboard row of this name, in `out` or else in `runs`.
    seed: with `name`, rows of one name are pooled as seeds.
    inputs, pretrained_on: with `name`, what the model saw, and the datasets it was pretrained on.
    """
    row = None
    if name and name.strip():
        seen = None if inputs is None else sorted(set(split_list(_joined(inputs).lower())))
        known = None if pretrained_on is None else pretraining.declared(_joined(pretrained_on))
        row = scoring.SavedAs(name, seed, _path(out) or Path("runs"), seen, known)
    elif any(option is not None for option in (name, out, seed, inputs, pretrained_on)):
        raise InputError("a saved row needs --name NAME")
    columns = (column, reference_column, id_column, reference_id_column)
    request = scoring.Request(
        None if references is None else _reports(references),
        dataset,
        _path(data),
        ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels),
        Reading(*columns, match_by_order, strip_markup, split, keep_markup),
        restore_prose,
    )
    return scoring.score(request, _reports(predictions), by, constant, _path(per_study), row)


def compare(
    systems: Sequence[comparing.Side] | Mapping[str, comparing.Side],
    references: str | Path | Iterable[str] | None = None,
    *,
    dataset: str | type[DatasetReader] | Dataset | None = None,
    data: str | Path | None = None,
    split: str = "test",
    protocol: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str | Labeler | None = None,
    uncertain: int = 0,
    reference_labels: str | Path | None = None,
    column: str | None = None,
    reference_column: str | None = None,
    id_column: str | None = None,
    reference_id_column: str | None = None,
    match_by_order: bool = False,
    strip_markup: bool = False,
    keep_markup: bool = False,
    restore_prose: bool = False,
    by: str | Sequence[str] = (),
) -> comparing.Comparison:
    """Test each system against the first, over the studies and over each system's seeds.

    systems: a list of them, or a dict by name. Each is a file, a run folder or a list of reports.
        For its seeds, give a list of those, a pattern such as `"dcl-*.csv"`, or a folder of runs.
    The other arguments are those of `score`.
    """
    columns = (column, reference_column, id_column, reference_id_column)
    request = scoring.Request(
        None if references is None else _reports(references),
        dataset,
        _path(data),
        ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels),
        Reading(*columns, match_by_order, strip_markup, split, keep_markup),
        restore_prose,
    )
    return comparing.compare(request, [systems] if isinstance(systems, str | Path) else systems, by)


def label(
    reports: str | Path | Iterable[str],
    out: str | Path | None = None,
    *,
    labeler: str | Labeler = "builtin",
    column: str | None = None,
    id_column: str | None = None,
    strip_markup: bool = False,
    keep_markup: bool = False,
) -> Labels:
    """The CheXpert labels of each report, as an array of (reports, 14) in the order of
    `metrics.LABELS`: 1 is present, 0 absent, -1 uncertain and NaN not mentioned.

    reports: a file, a run folder, or a list of reports.
    out: a CSV file to write them to, in the official labeler's columns.
    The other arguments are those of `score`.
    """
    reading = Reading(
        column, id_column=id_column, strip_markup=strip_markup, keep_markup=keep_markup
    )
    chosen = load_labeler(labeler) if isinstance(labeler, str) else labeler
    return scoring.label_reports(_reports(reports), reading, chosen, _path(out))


def _reports(given: str | Path | Iterable[str]) -> scoring.Reports:
    return Path(given).expanduser() if isinstance(given, str | Path) else list(given)


def _joined(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
