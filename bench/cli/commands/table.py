"""`bench table`."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.commands.options import option
from metrics.base.errors import InputError
from metrics.base.settings import split_list


def table(
    sources: Annotated[
        list[Path], typer.Argument(help="A TOML file, folders of result records, or both.")
    ],
    rows: Annotated[
        list[str] | None,
        option(
            "As the leaderboard labels them, or quoted:METHOD; =NAME renames one. Repeatable.",
            "A,B=NAME",
            "--rows",
            "--row",
        ),
    ] = None,
    columns: Annotated[str | None, option("Default: the headline scores.", "A,B")] = None,
    reference: Annotated[str | None, option("Test the other rows against it.", "ROW")] = None,
    board: Annotated[
        str | None, option("Part of a title or signature, if there are several.", "TEXT")
    ] = None,
    caption: Annotated[str | None, option("Plain text.", "TEXT")] = None,
    label: Annotated[str | None, option("LaTeX's label. Default: tab:results.", "TEXT")] = None,
    digits: Annotated[int | None, option("Decimal places. Default: 3.", "N")] = None,
    wide: Annotated[
        bool | None, option("Span both columns. Default: if needed.", None, "--wide/--narrow")
    ] = None,
    out: Annotated[
        Path | None, option("The files' name. Default: the TOML file's, or table.", "NAME")
    ] = None,
) -> None:
    """Write a paper's table as LaTeX and Markdown, with a paragraph on how it was made."""
    from leaderboards.render import formats, paper
    from leaderboards.search import find_records
    from leaderboards.tables.paper import paper_table
    from leaderboards.tables.paper_spec import TableSpec, parse_row, read_spec, split_rows
    from metrics.base.storage import write_text

    files = [path for path in sources if path.suffix.lower() == ".toml"]
    if len(files) > 1:
        raise InputError("table takes one TOML file at a time")
    flags: dict[str, Any] = {
        "records": [str(path) for path in sources if path not in files] or None,
        "rows": [parse_row(row) for text in rows or () for row in split_rows(text)] or None,
        "columns": columns and split_list(columns),
        "reference": reference,
        "board": board,
        "caption": caption,
        "label": label,
        "digits": digits,
        "wide": wide,
    }
    spec = read_spec(files[0]) if files else TableSpec()
    spec = replace(spec, **{key: value for key, value in flags.items() if value is not None})
    if not spec.records:
        raise InputError(f'{files[0]} names no records; add records = ["runs"], or give a folder')
    made = paper_table(spec, find_records(map(Path, spec.records)).values())
    stem = _stem(out, files[0].with_suffix("") if files else Path("table"))
    written = {
        Path(f"{stem}.tex"): paper.latex(made),
        Path(f"{stem}-protocol.tex"): paper.latex_paragraph(made),
        Path(f"{stem}.md"): paper.markdown(made),
    }
    for path in written:
        if path.exists() and not paper.is_ours(path.read_bytes()):
            raise InputError(f"{path} was not written by this command; choose another --out")
    for path, text in written.items():
        write_text(path, paper.signed(text, path.suffix))
    print(formats.plain(paper.as_table(made)))
    print(textwrap.fill(formats.printable(made.paragraph), 100))
    print(f"\nWrote {', '.join(map(str, written))}")


def _stem(out: Path | None, default: Path) -> Path:
    if out is None:
        return default
    if out.is_dir():
        return out / default.name
    return out.with_suffix("") if out.suffix in (".tex", ".md") else out
