"""`score`, `compare` and `label`: the commands that read files of reports."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import bench
from bench.cli import options
from bench.cli.options import option
from methods.interface import INPUTS
from metrics import InputError

Split = Annotated[
    str,
    option("train, val or test; or all, for every row of a file of references.", "NAME"),
]
ReferenceIdColumn = Annotated[
    str | None, option("The references' column of ids, if it is not --id-column.", "NAME")
]
MatchByOrder = Annotated[
    bool, option("Match row for row, whatever ids there are.", None, "--match-by-order")
]
StripMarkup = Annotated[
    bool,
    option(
        "Also strip references and runs, and score what cannot be stripped as text.",
        None,
        "--strip-markup",
    ),
]
KeepMarkup = Annotated[
    bool,
    option("Keep the predictions' chat tokens, reasoning and Markdown.", None, "--keep-markup"),
]
RestoreProse = Annotated[
    bool,
    option(
        "Give lower-case reports capitals for BERTScore and the like, as is done for runs.",
        None,
        "--restore-prose",
    ),
]


def score(
    context: typer.Context,
    predictions: Annotated[Path, typer.Argument(help="A file of reports, or a run folder.")],
    references: options.References = None,
    dataset: options.DatasetName = None,
    data: options.Data = None,
    split: Split = "test",
    protocol: options.Protocol = None,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.RunLabeler = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    column: options.Column = None,
    reference_column: options.ReferenceColumn = None,
    id_column: options.IdColumn = None,
    reference_id_column: ReferenceIdColumn = None,
    match_by_order: MatchByOrder = False,
    strip_markup: StripMarkup = False,
    keep_markup: KeepMarkup = False,
    restore_prose: RestoreProse = False,
    by: options.By = None,
    constant: Annotated[bool, option("Show the lead over the best constant report.")] = True,
    per_study: Annotated[
        Path | None, option("Write each study's scores and labels.", "FILE.csv")
    ] = None,
    as_json: options.Json = False,
    name: Annotated[str | None, option("Save as a leaderboard row.", "NAME")] = None,
    seed: Annotated[int | None, option("With --name: pool files as seeds.", "N", min=0)] = None,
    out: Annotated[Path | None, option("With --name: where. Default: runs.", "DIR")] = None,
    inputs: Annotated[
        str | None,
        option(f"With --name: what it saw, of {', '.join(INPUTS)}.", "A,B"),
    ] = None,
    pretrained_on: Annotated[
        str | None, option("With --name: the datasets that it was pretrained on.", "A,B")
    ] = None,
) -> None:
    """Score anyone's predictions, with 95% intervals."""
    _print(bench.score(**options.given(context, "as_json")), as_json)


def compare(
    context: typer.Context,
    systems: Annotated[
        list[str],
        typer.Argument(
            help="Files of reports, run folders, or folders of runs; the first is the baseline. "
            "Runs are pooled over their seeds. Give several files as one system's seeds with "
            "a0.csv,a1.csv,a2.csv or 'a*.csv'."
        ),
    ],
    references: options.References = None,
    dataset: options.DatasetName = None,
    data: options.Data = None,
    split: Split = "test",
    protocol: options.Protocol = None,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.RunLabeler = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    column: options.Column = None,
    reference_column: options.ReferenceColumn = None,
    id_column: options.IdColumn = None,
    reference_id_column: ReferenceIdColumn = None,
    match_by_order: MatchByOrder = False,
    strip_markup: StripMarkup = False,
    keep_markup: KeepMarkup = False,
    restore_prose: RestoreProse = False,
    by: options.By = None,
    as_json: options.Json = False,
) -> None:
    """Test the differences between systems, over the studies and the seeds."""
    _print(bench.compare(**options.given(context, "as_json")), as_json)


def label(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file of reports, or a run folder.")],
    out: Annotated[
        Path, option("The file to write: CSV, or with --findings, also .jsonl.", "FILE")
    ],
    findings: Annotated[
        bool,
        option(
            "Write a row for each finding, with its side, severity and change.", None, "--findings"
        ),
    ] = False,
    labeler: options.Labeler = "builtin",
    column: options.Column = None,
    id_column: options.IdColumn = None,
    strip_markup: StripMarkup = False,
    keep_markup: KeepMarkup = False,
) -> None:
    """Write the 14 CheXpert labels of each report, in the official labeler's columns."""
    if not findings:
        bench.label(file, **options.given(context, "file", "findings"))
    elif labeler == "builtin":
        bench.label_findings(file, **options.given(context, "file", "findings", "labeler"))
    else:
        raise InputError(f"--findings are read by the built-in labeler, and not by {labeler}")


def _print(result: Any, as_json: bool) -> None:
    print(json.dumps(result.as_json(), indent=1) if as_json else str(result).rstrip("\n"))
