"""Outside predictions, stored as a leaderboard row."""

from pathlib import Path
from typing import Any

from bench.runs.folder import RunFolder, folder_name
from leaderboards.record import Record, read_record, scored_fields
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.storage import digest, write_json
from metrics.core.scores import Scores
from metrics.readers.reports import read_reports
from metrics.scorer import Scorer


def save_row(
    scorer: Scorer,
    dataset: dict[str, Any],
    reports: list[str],
    scores: Scores,
    name: str,
    seed: int | None,
    out: Path,
    details: dict[str, Any] | None = None,
) -> Path:
    """Store predictions and their scores as a leaderboard row. An old row is never replaced."""
    experiment = digest(name, scorer.signature)[:10]
    parts = (name, "scored", experiment, *([] if seed is None else [f"seed{seed}"]))
    folder = RunFolder(out / folder_name(*parts))
    with folder.locked():
        if folder.result.exists() and not (
            folder.predictions.exists()
            and read_reports(folder.predictions).aligned(scorer.ids) == reports
        ):
            raise InputError(
                f"{folder.path} holds other predictions named {name!r}; "
                "choose another --name or --seed"
            )
        scored = scored_fields(scorer, reports, scores)
        if folder.result.exists() and set(read_record(folder.result).metrics) - set(
            scored["metrics"]
        ):
            raise InputError(f"{folder.result} already holds metrics that --metrics leaves out")
        record = Record(
            method=name,
            seed=seed,
            experiment=experiment,
            dataset=dataset,
            details=details or {},
            **scored,
        )
        folder.write_predictions(scorer.ids, [Prediction(report) for report in reports])
        write_json(folder.result, record.as_json())
    return folder.path
