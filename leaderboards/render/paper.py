"""A paper's table and its paragraph, as LaTeX and as Markdown."""

from leaderboards.render import formats
from leaderboards.render.formats import latex_text, markdown_text
from leaderboards.tables.paper import BETTER, QUOTED, WORSE, Entry, PaperTable
from leaderboards.tables.table import COLLAPSED, PRETRAINED, SAW_TEXT, Cell, Table

_MARKS = {BETTER: "*", WORSE: r"\circ", QUOTED: r"\S", COLLAPSED: r"\dagger"}
_MARKS |= {SAW_TEXT: r"\P", PRETRAINED: "!"}
_ORIGIN = "Written by `bench table`, which replaces this file."
_COLUMN_CHARACTERS = 52
"""About as many as fit one column of a two-column page, in the small size."""


def as_table(table: PaperTable) -> Table:
    def cell(entry: Entry) -> Cell:
        spread = f" ± {entry.spread}" if entry.spread else ""
        return Cell(f"{entry.text}{spread}{entry.mark}", bold=entry.bold)

    rows = [list(map(cell, row)) for row in table.rows]
    return Table(table.caption, table.headings, rows, table.notes)


def markdown(table: PaperTable) -> str:
    signature = markdown_text(f"Signature: {table.signature}")
    text = f"{markdown_text(table.paragraph)}\n\n{signature}\n"
    return f"{formats.markdown(as_table(table))}\n{text}"


def latex(table: PaperTable) -> str:
    """It shrinks to the width of its column, or of the page, if it is wider."""
    wide = _width(table) > _COLUMN_CHARACTERS if table.spec.wide is None else table.spec.wide
    kind, body = "table*" if wide else "table", []
    for above, row in zip([table.rows[0], *table.rows], table.rows, strict=False):
        if (above[0].mark == QUOTED) != (row[0].mark == QUOTED):
            body.append(r"\midrule")
        body.append(formats.latex_line(map(_entry, row)))
    lines = [
        formats.LATEX_NEEDS,
        f"% Signature: {formats.printable(table.signature)}",
        rf"\begin{{{kind}}}[tp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{latex_text(table.caption)}}}",
        rf"\label{{{table.spec.label}}}\smallskip",
        *formats.latex_tabular(as_table(table), "l" * len(table.headings), body),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def latex_paragraph(table: PaperTable) -> str:
    return f"\\begin{{sloppypar}}\n{latex_text(table.paragraph)}\n\\end{{sloppypar}}\n"


def _entry(entry: Entry) -> str:
    text = rf"\textbf{{{latex_text(entry.text)}}}" if entry.bold else latex_text(entry.text)
    if entry.spread:
        text += rf"{{\scriptsize$\pm${entry.spread}}}"
    marks = "".join(_MARKS[mark] for mark in entry.mark)
    return f"{text}$^{{{marks}}}$" if marks else text


def _width(table: PaperTable) -> int:
    widths = [[len(e.text + e.spread + e.mark) for e in row] for row in table.rows]
    return sum(max(column) + 2 for column in zip(map(len, table.headings), *widths, strict=True))


def signed(text: str, suffix: str) -> str:
    """With a comment by which the file is known again, so that a paper is never overwritten."""
    return f"% {_ORIGIN}\n{text}" if suffix == ".tex" else f"{text}\n<!-- {_ORIGIN} -->\n"


def is_ours(content: bytes) -> bool:
    return _ORIGIN.encode() in content and b"\\documentclass" not in content
