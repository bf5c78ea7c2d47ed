"""`bench table`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands.options import option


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
    from bench.api import tools

    made = tools.table(
        sources,
        rows=rows or (),
        columns=columns,
        reference=reference,
        board=board,
        caption=caption,
        label=label,
        digits=digits,
        wide=wide,
        out=out,
    )
    print(f"{made}\n\nWrote {', '.join(map(str, made.files))}")
