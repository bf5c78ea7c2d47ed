"""`bench compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.commands import options, reading
from metrics.base.errors import InputError
from metrics.core.scores import SliceDifference


def compare(
    systems: Annotated[
        list[Path],
        typer.Argument(help="Files of reports or run folders; the first is the baseline."),
    ],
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
    as_json: options.Json = False,
) -> None:
    """Paired differences between systems, with intervals and p-values."""
    from bench.runs.score import ScoringOptions
    from bench.scoring import Request, Scoring
    from leaderboards.render import formats
    from leaderboards.tables.slices import slice_difference_tables
    from leaderboards.tables.summary import difference_table
    from metrics.readers.reading import Reading

    if len(systems) < 2:
        raise InputError("compare needs at least two systems")
    scored = ScoringOptions(metrics, labeler, protocol, uncertain, reference_labels)
    how = Reading(
        column, reference_column, id_column, reference_id_column, match_by_order, strip_markup
    )
    request = Request(references, dataset, data, split, scored, how, restore_prose)
    baseline, *others = systems
    scoring = Scoring(request, next((path for path in systems if path.is_dir()), baseline))
    differences, sliced = scoring.scorer.compare_slices(
        scoring.predictions(baseline),
        {str(path): scoring.predictions(path) for path in others},
        by or (),
    )
    if not differences:
        raise InputError(f"none of {metrics} can be computed here; `score` says why")
    signature = scoring.scorer.signature
    if as_json:
        found = {"baseline": str(baseline), "differences": [asdict(row) for row in differences]}
        read = {"signature": signature, "dataset": scoring.dataset, "inputs": scoring.inputs()}
        print(json.dumps(read | found | {"slices": _as_json(sliced)}, indent=1))
    else:
        table = difference_table(str(baseline), differences, signature, scoring.dataset)
        table.notes.extend(scoring.notes())
        print(*map(formats.plain, [table, *slice_difference_tables(sliced)]), sep="\n", end="")


def _as_json(differences: list[SliceDifference]) -> list[dict[str, Any]]:
    """Each slice, with its differences under `metrics`: for each metric, one for each system."""
    slices: dict[tuple[str, str], dict[str, Any]] = {}
    for row in differences:
        new = {"by": row.by, "name": row.slice, "samples": row.samples, "metrics": {}}
        own = {k: v for k, v in asdict(row).items() if k not in ("by", "slice", "samples")}
        metrics = slices.setdefault((row.by, row.slice), new)["metrics"]
        metrics.setdefault(row.metric, []).append(own)
    return list(slices.values())
