"""Tables, exports and checks of finished runs, and the check of a machine."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench import drift
from bench.report import exports, publish
from bench.report.results import Paths, Results, as_paths
from bench.runs.experiment import find_methods
from leaderboards.tables.paper_spec import parse_row, split_rows
from methods.interface import Method
from metrics.base.settings import split_list
from metrics.registry import DEFAULT, MetricSpec

if TYPE_CHECKING:  # these two import torch
    from bench.doctor import Check
    from bench.probe import Probe


def leaderboard(
    folders: Paths = "runs",
    *,
    out: str | Path | None = None,
    rank_by: str | None = None,
    cases: int = 0,
    by: str | Sequence[str] = (),
    data: str | Path | None = None,
    export: str | Path | None = None,
) -> Results:
    """Rebuild the tables, plots and HTML page from result records, and return the records.

    folders: searched for `result.json` files.
    out: where the files go; the first folder by default.
    rank_by: the score that orders the rows; CIDEr by default.
    cases: how many studies to put in the page, with their images and reports.
    by: what to slice the scores by, in `slices.md` and `slices.json`.
    data: the dataset's folder, if `cases` or `by` need it and it has moved.
    export: a folder to copy the records to. They hold no report text.
    """
    paths = as_paths(folders)
    place = _path(out) or (paths[0] if paths[0].is_dir() else paths[0].parent)
    records, tables = publish.rebuild(paths, place, rank_by, cases, by, _path(data), _path(export))
    return Results(records, tables, place / "leaderboard.md")


def table(
    sources: Paths = "runs",
    *,
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] | None = None,
    reference: str | None = None,
    board: str | None = None,
    caption: str | None = None,
    label: str | None = None,
    digits: int | None = None,
    wide: bool | None = None,
    out: str | Path | None = None,
) -> exports.WrittenTable:
    """Write a paper's table as LaTeX and Markdown, with a paragraph on how it was made. The result
    prints as the table, and lists its `files`.

    sources: folders of result records, a TOML file, or both. The other arguments override the file.
    rows: as the leaderboard labels them, or `quoted:METHOD`; `=NAME` after one renames it.
    columns: the headline scores by default.
    reference: the row that the others are tested against.
    board: part of a title or signature, if the records make several leaderboards.
    caption, label, digits: the caption as plain text, LaTeX's label, and the decimal places.
    wide: whether it spans both columns of the page; by default, if it needs to.
    out: the files' name; the TOML file's by default, or else `table`.
    """
    texts = [rows] if isinstance(rows, str) else rows
    return exports.write_table(
        as_paths(sources),
        _path(out),
        rows=[parse_row(row) for text in texts for row in split_rows(text)] or None,
        columns=_names(columns),
        reference=reference,
        board=board,
        caption=caption,
        label=label,
        digits=digits,
        wide=wide,
    )


def export(run: str | Path, file: str | Path, *, studies: str | Path | None = None) -> int:
    """Write a run's reports as ordinary prose, for other tools to score, and return their number.

    run: a run folder, or one of its evaluations.
    file: a new `.csv`, `.jsonl` or ReXrank-style `.json` file.
    studies: ReXrank's own file, to add the reports to a copy of.
    """
    return exports.export_reports(Path(run).expanduser(), Path(file).expanduser(), _path(studies))


def check(
    results: Paths,
    baseline: str | Path,
    *,
    tolerance: float | str | None = None,
    metrics: str | Sequence[str] | None = None,
    junit: str | Path | None = None,
) -> drift.Drift:
    """The drift gate. The verdict is true if it `passed`, prints as the command shows it, and lists
    `checks`, each with `row`, `metric`, `problem`, `expected`, `found`, `tolerance` and `noise`.

    results: searched for `result.json` files.
    baseline: the file that `update_baseline` wrote.
    tolerance: how far a score may move, as a share of it: 0.05 or "5%". By default a score must
        not move if the reports are the same, and otherwise by 6.5%, if its noise is no greater.
    metrics: the only scores to check, by their own names or their metrics'.
    junit: a file to write the checks to, as JUnit XML.
    """
    file = Path(baseline).expanduser()
    return drift.check(as_paths(results), file, _path(junit), tolerance, _names(metrics))


def update_baseline(
    results: Paths,
    baseline: str | Path,
    *,
    prune: bool = False,
    tolerance: float | str | None = None,
    metrics: str | Sequence[str] | None = None,
) -> list[str]:
    """Write the baseline that `check` compares with, and return the names of its rows.

    prune: drop the rows and scores that the file has and the results lack.
    tolerance, metrics: stored, as the defaults of later checks.
    """
    file = Path(baseline).expanduser()
    return list(drift.update(as_paths(results), file, prune, tolerance, _names(metrics)).rows)


def probe_run(
    run: str | Path,
    *,
    dataset: str | None = None,
    data: str | Path | None = None,
    method: str | type[Method] | None = None,
    device: str | None = None,
) -> "Probe":
    """Find whether a trained model uses its parts, by swapping each between validation studies.
    The result prints as a table, and has the scores `unchanged` and their changes by `components`.

    run: a run folder.
    dataset, data: the run's own dataset, if it is a plug-in or has moved.
    method: a plug-in's code, as `FILE.py:CLASS` or as a class; or `external:COMMAND`.
    device: a GPU by default, if there is one.
    """
    from bench import probe

    return probe.probe_run(Path(run).expanduser(), dataset, _path(data), method, device)


def diagnose(
    methods: str | type[Method] | Sequence[str | type[Method]] = "dcl,kb_align",
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    metrics: str | Sequence[MetricSpec] = DEFAULT,
    labeler: str = "builtin",
    fetch: bool = False,
    show: Callable[["Check"], None] | None = None,
) -> list["Check"]:
    """The command `doctor`: find whether a run on IU-Xray would work here. Each check has a `name`,
    a `status` (ok, note or failed), a `detail` and a `remedy`.

    methods, preset, settings, device, metrics, labeler: as for `run`.
    fetch: download the weights that are absent. Otherwise the network is not used.
    show: called with each check as soon as it is known.
    """
    from bench.doctor import examine

    checks, entries = [], find_methods(methods)
    for each in examine(entries, preset, settings or {}, device, metrics, labeler, fetch):
        checks.append(each)
        if show:
            show(each)
    return checks


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _names(names: str | Sequence[str] | None) -> list[str] | None:
    return split_list(names) if isinstance(names, str) else None if names is None else list(names)
