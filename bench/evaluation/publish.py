"""The files that are made from result records."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.progress import say
from bench.runs.folder import folder_name
from leaderboards.record import FILE_NAME, Record, find_records
from leaderboards.render import export, formats
from leaderboards.rows import Board, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.plan import planned_table
from leaderboards.tables.table import Table
from metrics.base.storage import digest, write_bytes, write_json, write_text


def _tables(boards: Sequence[Board]) -> list[Table]:
    return [table for board in boards for table in ranking.tables(board)]


def _markdown(tables: Sequence[Table]) -> str:
    return "\n".join(["# Leaderboard\n", *map(formats.markdown, tables)])


def write_markdown(out: Path) -> list[Record]:
    """After runs: the leaderboard of every record in `out`, which are returned."""
    records = list(find_records([out], lambda error: say(f"warning: left out: {error}")).values())
    write_text(out / "leaderboard.md", _markdown(_tables(make_boards(records))))
    return records


def write_ablation(out: Path, plan: Path, records: Iterable[Record]) -> Table:
    table = planned_table(plan, records)
    write_text(out / plan.with_suffix(".md").name, formats.markdown(table))
    write_text(out / plan.with_suffix(".tex").name, formats.latex(table))
    return table


def write_everything(
    out: Path,
    boards: Sequence[Board],
    records: Mapping[Path, Record],
    cases: int,
    data: Path | None,
) -> None:
    # Here, so that a run does not wait for matplotlib.
    from bench.evaluation.cases import make_cases
    from leaderboards.render.page import Section, page
    from leaderboards.render.plots import figures

    studies = [make_cases(board, records, data, cases) if cases else [] for board in boards]
    sections = []
    for board, shown in zip(boards, studies, strict=True):
        stem = folder_name(board.dataset["name"], digest(board.title, board.signature)[:6])
        drawn = dict(figures(board))
        for name, files in drawn.items():
            for kind, content in files.items():
                write_bytes(out / "plots" / f"{stem}-{name}.{kind}", content)
        sections.append(
            Section(board, {name: files["png"] for name, files in drawn.items()}, shown)
        )
    tables = _tables(boards)
    write_text(out / "leaderboard.md", _markdown(tables))
    write_text(out / "leaderboard.tex", "\n".join(map(formats.latex, tables)))
    write_text(out / "leaderboard.csv", export.as_csv(boards))
    write_json(out / "leaderboard.json", export.as_json(boards))
    write_text(out / "leaderboard.html", page(sections))


def export_records(records: Mapping[Path, Record], plans: Iterable[Path], target: Path) -> None:
    for path in plans:
        write_text(target / path.name, path.read_text(encoding="utf-8"))
    for path, record in records.items():
        key = digest(record.experiment, record.signature)[:10]
        seed = [] if record.seed is None else [f"seed{record.seed}"]
        name = folder_name(record.method, record.dataset["name"], key, *seed)
        write_bytes(target / name / FILE_NAME, path.read_bytes())
