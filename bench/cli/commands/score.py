"""`bench score`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options, reading
from bench.progress import say
from methods.interface import INPUTS
from metrics.base.errors import InputError, first_few


def score(
    predictions: Annotated[Path, typer.Argument(help="A file of reports, or a run folder.")],
    references: options.References = None,
    dataset: options.DatasetName = None,
    data: options.Data = None,
    split: options.Split = "test",
    protocol: options.Protocol = None,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.RunLabeler = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    column: options.Column = None,
    reference_column: options.ReferenceColumn = None,
    id_column: options.IdColumn = None,
    reference_id_column: reading.ReferenceIdColumn = None,
    match_by_order: reading.MatchByOrder = False,
    strip_markup: reading.StripMarkup = False,
    restore_prose: reading.RestoreProse = False,
    by: options.By = None,
    per_study: Annotated[
        Path | None, options.option("Write each study's scores and labels.", "FILE.csv")
    ] = None,
    as_json: options.Json = False,
    name: Annotated[str | None, options.option("Save as a leaderboard row.", "NAME")] = None,
    seed: Annotated[
        int | None, options.option("With --name: pool files as seeds.", "N", min=0)
    ] = None,
    out: Annotated[Path | None, options.option("With --name: where. Default: runs.", "DIR")] = None,
    inputs: Annotated[
        str | None,
        options.option(f"With --name: what it saw, of {', '.join(INPUTS)}.", "A,B"),
    ] = None,
    pretrained_on: Annotated[
        str | None, options.option("With --name: the datasets that it was pretrained on.", "A,B")
    ] = None,
) -> None:
    """Score anyone's predictions, with 95% intervals."""
    from bench.runs.per_study import write_per_study
    from bench.runs.score import ScoringOptions
    from bench.scoring import Request, Scoring, parse_declared, save_row
    from leaderboards.render import formats
    from leaderboards.tables.slices import slice_tables
    from leaderboards.tables.summary import score_tables
    from metrics.readers.reading import Reading

    of_a_row = (name, out, seed, inputs, pretrained_on)
    if not (name or "").strip() and any(option is not None for option in of_a_row):
        raise InputError("a saved row needs --name NAME")
    declared = parse_declared(inputs, pretrained_on)
    if per_study:
        _check_target(per_study, [predictions, references, data, reference_labels])
    sources = (references, dataset, data, split)
    scored = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    how = Reading(
        column, reference_column, id_column, reference_id_column, match_by_order, strip_markup
    )
    scoring = Scoring(Request(*sources, scored, how, restore_prose), predictions)
    reports = scoring.predictions(predictions)
    scores = scoring.scorer.score(reports, by=by or ())
    if per_study:
        write_per_study(per_study, scoring.scorer, reports)
        say(f"wrote the scores of {scores.samples:,} studies to {per_study}")
    if name:
        scorer, out = scoring.scorer, out or options.OUT
        details = {"markup": "stripped"} if strip_markup else {}
        facts = (details, predictions, declared)
        row = save_row(scorer, scoring.dataset, reports, scores, name, seed, out, *facts)
        say(f"saved in {row}")
    for reason, missing in scores.reasons().items():
        say(f"warning: no {first_few(missing)}: {reason}")
    if as_json:
        read = {"dataset": scoring.dataset, "inputs": scoring.inputs()}
        print(json.dumps(scores.as_json() | read, indent=1))
    else:
        tables = score_tables(scores, scoring.dataset)
        tables[0].notes.extend(scoring.notes())
        tables += slice_tables(scores)
        print(*map(formats.plain, tables), sep="\n", end="")


def _check_target(target: Path, inputs: list[Path | None]) -> None:
    if target.suffix.lower() != ".csv" or target.is_dir():
        raise InputError(f"--per-study writes a .csv file, and {target} is not one")
    if target.exists() and any(path and path.exists() and target.samefile(path) for path in inputs):
        raise InputError(f"--per-study {target} would overwrite a file that is being scored")
