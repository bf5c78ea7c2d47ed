"""`bench score`, `bench compare` and `bench label`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.commands import options
from methods.interface import INPUTS

Split = Annotated[
    str,
    options.option("train, val or test; or all, for every row of a file of references.", "NAME"),
]
ReferenceIdColumn = Annotated[
    str | None, options.option("The references' column of ids, if it is not --id-column.", "NAME")
]
MatchByOrder = Annotated[
    bool, options.option("Match row for row, whatever ids there are.", None, "--match-by-order")
]
StripMarkup = Annotated[
    bool,
    options.option(
        "Also strip references and runs, and score what cannot be stripped as text.",
        None,
        "--strip-markup",
    ),
]
KeepMarkup = Annotated[
    bool,
    options.option(
        "Keep the predictions' chat tokens, reasoning and Markdown.", None, "--keep-markup"
    ),
]
RestoreProse = Annotated[
    bool,
    options.option(
        "Give lower-case reports capitals for BERTScore and the like, as is done for runs.",
        None,
        "--restore-prose",
    ),
]


def score(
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
    constant: Annotated[
        bool, options.option("Show the gain over the best constant report.")
    ] = True,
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
    arguments = _arguments(locals())
    from bench.api import score as api

    _print(api.score(**arguments), as_json)


def compare(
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
    arguments = _arguments(locals())
    from bench.api import score as api

    _print(api.compare(**arguments), as_json)


def label(
    file: Annotated[Path, typer.Argument(help="A file of reports, or a run folder.")],
    out: Annotated[Path, options.option("The file to write.", "CSV")],
    labeler: options.Labeler = "builtin",
    column: options.Column = None,
    id_column: options.IdColumn = None,
    strip_markup: StripMarkup = False,
    keep_markup: KeepMarkup = False,
) -> None:
    """Write the 14 CheXpert labels of each report, in the official labeler's columns."""
    from bench.api import score as api

    api.label(
        file,
        out,
        labeler=labeler,
        column=column,
        id_column=id_column,
        strip_markup=strip_markup,
        keep_markup=keep_markup,
    )


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The options have the names of the function's arguments."""
    return {key: value for key, value in given.items() if value is not None and key != "as_json"}


def _print(result: Any, as_json: bool) -> None:
    print(json.dumps(result.as_json(), indent=1) if as_json else str(result).rstrip("\n"))
