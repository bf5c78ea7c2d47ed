"""The files that are made from result records."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bench import migrate
from bench.report.slices import sliced_board, with_slices
from bench.runs.bundled import with_bundled
from bench.runs.folder import folder_name
from bench.runs.search import find_records
from leaderboards.record import FILE_NAME, Record
from leaderboards.render import export, formats
from leaderboards.rows import Board, all_columns, dataset_title, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.ablation import PATTERN, Plan, planned_table
from leaderboards.tables.slices import board_slice_tables
from leaderboards.tables.table import Table
from metrics.base.errors import InputError, unknown
from metrics.base.storage import digest, write_bytes, write_json, write_text
from metrics.groupings import split_by
from metrics.registry import default_columns

if TYPE_CHECKING:
    from leaderboards.render.page.data import Cases

T = TypeVar("T")

_log = logging.getLogger(__name__)


def write_markdown(out: Path) -> list[Record]:
    """After runs: the leaderboard of every record in `out`, which are returned."""
    records = list(find_records([out], lambda error: _log.warning("left out: %s", error)).values())
    _write_markdown(out, make_boards(records))
    return records


def _write_markdown(out: Path, boards: Sequence[Board]) -> list[Table]:
    tables = [table for board in boards for table in ranking.tables(board)]
    text = "\n".join(["# Leaderboard\n", *map(formats.markdown, tables)])
    write_text(out / "leaderboard.md", text)
    return tables


def write_new_ablation(out: Path, plan: Plan, records: Iterable[Record]) -> tuple[Table, Path]:
    """Store a plan and its table. One that was made under other conditions is left standing."""
    path = out / f"ablation-{plan.study.name}.json"
    apart = path.with_stem(f"{path.stem}-{plan.conditions}")
    if apart.exists() or (path.exists() and not plan.replaces(migrate.read(path, Plan))):
        _log.info(
            f"note: {path.with_suffix('.md')} is for other data, settings or scoring, so it stays"
        )
        path = apart
    write_json(path, asdict(plan))
    return _write_ablation(path, planned_table(plan, path, records))


def _write_ablation(path: Path, table: Table) -> tuple[Table, Path]:
    write_text(path.with_suffix(".md"), formats.markdown(table))
    write_text(path.with_suffix(".tex"), formats.latex(table))
    return table, path.with_suffix(".md")


def rebuild(
    folders: Sequence[Path],
    out: Path,
    rank_by: str | None,
    cases: int,
    by: Sequence[str],
    data: Path | None,
    copies: Path | None,
    bundled: bool = False,
) -> tuple[list[Record], list[Table]]:
    """Write every table, plot and page of the records under `folders`, and export them to `copies`.
    The tables returned are the rankings, and then the slices of `by`."""
    from bench.report.cases import make_cases  # here, so that a run does not wait for matplotlib

    own = find_records(folders)
    records = with_bundled(own) if bundled else own
    known = default_columns() | all_columns(records.values())
    if rank_by is not None and rank_by not in known:
        raise unknown("metric", rank_by, known)
    boards, plans = make_boards(records.values(), rank_by), _plans(folders, out)
    # These two come first, so that nothing is written if their data is not at hand.
    slices, studies = {}, {}
    if by:
        slices = _each(boards, "slices", lambda b: sliced_board(b, split_by(by), records, data))
    if cases:
        studies = _each(boards, "cases", lambda board: make_cases(board, records, data, cases))
    sliced = _write_slices(out, list(slices.values())) if by else []
    boards = [with_slices(each, slices.get(each.title, each)) for each in boards]
    _write_boards(out, boards, studies)
    for name, path in plans.items():
        _write_ablation(out / name, planned_table(migrate.read(path, Plan), path, records.values()))
    if copies:
        _export(own, plans, copies)
        _log.info(f"copied {len(own)} records to {copies}")
    return list(records.values()), [*map(ranking.ranking, boards), *sliced]


def _each(boards: Sequence[Board], what: str, make: Callable[[Board], T]) -> dict[str, T]:
    """By title. A board for which it cannot be made is skipped, unless that is so for all."""
    made, errors = {}, {}
    for board in boards:
        try:
            made[board.title] = make(board)
        except InputError as error:
            errors[board.title] = error
    if errors and not made:
        raise InputError("; ".join(dict.fromkeys(map(str, errors.values()))))
    for title, reason in errors.items():
        _log.warning("no %s of %s: %s", what, title, reason)
    return made


def _write_slices(out: Path, sliced: Sequence[Board]) -> list[Table]:
    tables = [table for board in sliced for table in board_slice_tables(board)]
    write_text(out / "slices.md", "\n".join(map(formats.markdown, tables)))
    write_json(out / "slices.json", export.slices_as_json(sliced))
    return tables


def _plans(folders: Sequence[Path], out: Path) -> dict[str, Path]:
    """The folders' ablation plans, each under a name that no other one has, there or in `out`."""
    taken = {path.name: path.read_bytes() for path in out.glob(PATTERN)}
    found: dict[str, Path] = {}
    for path in (path for folder in folders for path in sorted(folder.glob(PATTERN))):
        name, content = path.name, path.read_bytes()
        if taken.setdefault(name, content) != content:
            name = f"{path.stem}-{digest(asdict(migrate.read(path, Plan)))[:6]}.json"
        found.setdefault(name, path)
    return found


def _write_boards(out: Path, boards: Sequence[Board], cases: Mapping[str, "Cases"]) -> None:
    # Here, so that a run does not wait for matplotlib.
    from leaderboards.render.page import Section, page
    from leaderboards.render.plots import figures
    from methods.registry import available

    sections = []
    for board in boards:
        mark = digest(dataset_title(board.dataset), board.signature)[:6]
        key = folder_name(board.dataset.name, mark)
        sections.append(Section(board, key, cases.get(board.title)))
    for section in sections:
        drawn = figures(section.board)
        for sheet in (out / "plots").glob(f"{section.key}-roc-[0-9]*"):
            sheet.unlink()  # there may be fewer rows now
        for name, files in drawn.items():
            for kind, content in files.items():
                write_bytes(out / "plots" / f"{section.key}-{name}.{kind}", content)
    tables = _write_markdown(out, boards)
    write_text(out / "leaderboard.tex", "\n".join(map(formats.latex, tables)))
    write_text(out / "leaderboard.csv", export.as_csv(boards))
    write_json(out / "leaderboard.json", export.as_json(boards))
    write_text(out / "leaderboard.html", page(sections, available()))


def _export(records: Mapping[Path, Record], plans: Mapping[str, Path], target: Path) -> None:
    for name, path in plans.items():
        write_bytes(target / name, path.read_bytes())
    for path, record in records.items():
        key = digest(record.experiment, record.signature)[:10]
        seed = [] if record.seed is None else [f"seed{record.seed}"]
        name = folder_name(record.method, record.dataset.name, key, *seed)
        place = target / folder_name(record.origin) if record.origin else target
        write_bytes(place / name / FILE_NAME, path.read_bytes())
