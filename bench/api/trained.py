"""Using a stored run or model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bench.runs.trained import Generated as Generated
from bench.runs.trained import Run as Run
from bench.runs.trained import generate_reports
from methods.interface import Method


def load_run(
    path: str | Path, *, method: str | type[Method] | None = None, device: str | None = None
) -> Run:
    """Open a run folder, or a model's folder that was copied out of one.

    method: a plug-in's code, as `FILE.py:CLASS` or as the class, or an outside program as
        `external:COMMAND`. A folder can never name either.
    device: where to generate; a GPU by default, if there is one.
    """
    return Run(Path(path).expanduser(), method, device)


def generate(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    *,
    group: int | Literal["folder"] | None = None,
    out: str | Path | None = None,
    indications: Sequence[str] | None = None,
    prior_reports: Sequence[str] | None = None,
    explain: bool = False,
    picture: str | Path | None = None,
    method: str | type[Method] | None = None,
    device: str | None = None,
) -> list[Generated]:
    """Write a report for each study among new images. For research, and not for patient care.

    run: a run folder, or a model's folder.
    images: image files, folders of them, or a manifest, which needs no reports.
    group: how many images in a row make a study, or "folder" if each folder is one. Without it,
        images share a study only by a manifest, DICOM's study id or a folder for each study.
    out: a new .csv or .jsonl file for the ids, images and reports.
    indications: a text for each study, for a model that reads them.
    prior_reports: likewise, the report of each patient's previous study.
    explain: add the probabilities and evidence to a .jsonl file.
    picture: a .png or .pdf file, in which to draw the graph that DCL grew for a single study.
    method: as for `load_run`.
    device: as for `load_run`.
    """
    paths = [images] if isinstance(images, str | Path) else images
    return generate_reports(
        load_run(run, method=method, device=device),
        [Path(path).expanduser() for path in paths],
        group,
        indications=indications,
        prior_reports=prior_reports,
        out=Path(out).expanduser() if out else None,
        explain=explain,
        picture=Path(picture).expanduser() if picture else None,
    )
