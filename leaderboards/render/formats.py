"""Tables as plain text, Markdown, LaTeX and CSV. Whatever a cell says stays text in each."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

from tabulate import tabulate

from leaderboards.render.latex_text import escape
from leaderboards.tables.table import Table


def printable(text: str) -> str:
    """One line, with no control characters for a terminal to obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _grid(
    table: Table, style: str, header: Callable[[str], str], cell: Callable[[str, bool], str]
) -> str:
    return tabulate(
        [[cell(each.text, each.bold) for each in row] for row in table.rows],
        [header(column) for column in table.columns],
        tablefmt=style,
        disable_numparse=True,
        colalign=["right" if table.is_numeric(i) else "left" for i in range(len(table.columns))],
    )


def plain(table: Table) -> str:
    grid = _grid(
        table,
        "simple",
        lambda text: "\n".join(printable(text).rsplit(" ", 1)),
        lambda text, _: printable(text),
    )
    notes = [textwrap.fill(printable(note), 120, break_long_words=False) for note in table.notes]
    return "\n".join([printable(table.title), grid, *notes]) + "\n"


def markdown_text(text: str) -> str:
    # An underscore inside a word is never emphasis, and names stay searchable without a backslash.
    special = r"[\\`*|~$\[\]]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", html.escape(printable(text), quote=False))


def markdown(table: Table) -> str:
    grid = _grid(
        table,
        "pipe",
        markdown_text,
        lambda text, bold: f"**{markdown_text(text)}**" if bold else markdown_text(text),
    )
    notes = "".join(f"\n- {markdown_text(note)}" for note in table.notes)
    return f"## {markdown_text(table.title)}\n\n{grid}\n{notes}".rstrip("\n") + "\n"


def latex_text(text: str) -> str:
    return escape(printable(text))


def latex(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    body = [
        line(rf"\textbf{{{latex_text(c.text)}}}" if c.bold else latex_text(c.text) for c in row)
        for row in table.rows
    ]
    columns = "".join("r" if table.is_numeric(i) else "l" for i in range(len(table.columns)))
    notes = " ".join(map(latex_text, table.notes)).replace(r"\textbar{}", r"\textbar\allowbreak{}")
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{latex_text(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(map(latex_text, table.columns)),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\raggedright\footnotesize {notes}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def spreadsheet(rows: Iterable[Sequence[object]]) -> str:
    """CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+@-]", c) else c for c in row]
        for row in rows
    )
    return out.getvalue()
