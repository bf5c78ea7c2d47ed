"""The files that are made from result records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from bench.progress import say, warn
from bench.report.slices import sliced_board
from bench.runs.folder import folder_name
from leaderboards.columns import all_columns
from leaderboards.record import FILE_NAME, Record
from leaderboards.render import export, formats
from leaderboards.rows import Board, make_boards
from leaderboards.search import find_records
from leaderboards.tables import ranking
from leaderboards.tables.plan import PATTERN, Plan, planned_table, read_plan
from leaderboards.tables.slices import board_slice_tables
from leaderboards.tables.table import Table
from metrics.base.errors import InputError, unknown
from metrics.base.storage import digest, write_bytes, write_json, write_text
from metrics.groupings import split_by
from metrics.registry import default_columns


def _tables(boards: Sequence[Board]) -> list[Table]:
    return [table for board in boards for table in ranking.tables(board)]


def _markdown(tables: Sequence[Table]) -> str:
    return "\n".join(["# Leaderboard\n", *map(formats.markdown, tables)])


def write_markdown(out: Path) -> list[Record]:
    """After runs: the leaderboard of every record in `out`, which are returned."""
    records = list(find_records([out], lambda error: warn(f"left out: {error}")).values())
    write_text(out / "leaderboard.md", _markdown(_tables(make_boards(records))))
    return records


def write_new_ablation(out: Path, plan: Plan, records: Iterable[Record]) -> tuple[Table, Path]:
    """Store a plan and its table. One that was made under other conditions is left standing."""
    path = out / f"ablation-{plan.study.name}.json"
    apart = path.with_stem(f"{path.stem}-{plan.conditions}")
    if apart.exists() or (path.exists() and not plan.replaces(read_plan(path))):
        say(f"note: {path.with_suffix('.md')} is for other data, settings or scoring, so it stays")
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
    rank_by: str | None = None,
    cases: int = 0,
    data: Path | None = None,
    copies: Path | None = None,
) -> list[Board]:
    """Write every table, plot and page of the records under `folders`; export them to `copies`."""
    records = find_records(folders)
    _check_metric(rank_by, records.values())
    boards, plans = make_boards(records.values(), rank_by), _plans(folders, out)
    _write_boards(out, boards, records, cases, data)
    for name, path in plans.items():
        _write_ablation(out / name, planned_table(read_plan(path), path, records.values()))
    if copies:
        _export(records, plans, copies)
        say(f"copied {len(records)} records to {copies}")
    return boards


def write_slices(
    folders: Sequence[Path], out: Path, by: Sequence[str], rank_by: str | None, data: Path | None
) -> list[Table]:
    """Write `slices.md` and `slices.json`. Of several boards, one that has no slices is skipped."""
    records, specs = find_records(folders), split_by(by)
    _check_metric(rank_by, records.values())
    boards, errors = [], []
    for board in make_boards(records.values(), rank_by):
        try:
            boards.append(sliced_board(board, specs, records, data))
        except InputError as error:
            errors.append((board.title, error))
    if not boards:
        raise errors[0][1]
    for title, reason in errors:
        warn(f"no slices of {title}: {reason}")
    tables = [table for board in boards for table in board_slice_tables(board)]
    write_text(out / "slices.md", "\n".join(map(formats.markdown, tables)))
    write_json(out / "slices.json", export.slices_as_json(boards))
    return tables


def _check_metric(rank_by: str | None, records: Iterable[Record]) -> None:
    known = default_columns() | all_columns(records)
    if rank_by is not None and rank_by not in known:
        raise unknown("metric", rank_by, known)


def _plans(folders: Sequence[Path], out: Path) -> dict[str, Path]:
    """The folders' ablation plans, each under a name that no other one has, there or in `out`."""
    taken = {path.name: path.read_bytes() for path in out.glob(PATTERN)}
    found: dict[str, Path] = {}
    for path in (path for folder in folders for path in sorted(folder.glob(PATTERN))):
        name, content = path.name, path.read_bytes()
        if taken.setdefault(name, content) != content:
            name = f"{path.stem}-{digest(asdict(read_plan(path)))[:6]}.json"
        found.setdefault(name, path)
    return found


def _write_boards(
    out: Path,
    boards: Sequence[Board],
    records: Mapping[Path, Record],
    cases: int,
    data: Path | None,
) -> None:
    # Here, so that a run does not wait for matplotlib.
    from bench.report.cases import make_cases
    from leaderboards.render.page.document import Section, page
    from leaderboards.render.plots import figures
    from methods.registry import available

    # The cases come first, so that nothing is written if their data is not at hand.
    sections = [
        Section(
            board,
            folder_name(board.dataset.name, digest(board.title, board.signature)[:6]),
            make_cases(board, records, data, cases) if cases else None,
        )
        for board in boards
    ]
    for section in sections:
        drawn = figures(section.board)
        for sheet in (out / "plots").glob(f"{section.key}-roc-[0-9]*"):
            sheet.unlink()  # there may be fewer rows now
        for name, files in drawn.items():
            for kind, content in files.items():
                write_bytes(out / "plots" / f"{section.key}-{name}.{kind}", content)
    tables = _tables(boards)
    write_text(out / "leaderboard.md", _markdown(tables))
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
        if record.is_outdated:
            name += "-outdated"
        place = target / folder_name(record.origin) if record.origin else target
        write_bytes(place / name / FILE_NAME, path.read_bytes())
