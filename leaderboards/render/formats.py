"""Tables as plain text, Markdown, LaTeX and CSV. Whatever a cell says stays text in each."""

import csv
import html
import io
import logging
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from tabulate import tabulate

from leaderboards.tables.table import Table

_log = logging.getLogger(__name__)

LATEX_NEEDS = r"% Needs \usepackage{booktabs,graphicx}"
_MATH = {
    "±": "pm",
    "§": "S",
    "¶": "P",
    "†": "dagger",
    "‡": "ddagger",
    "↓": "downarrow",
    "↑": "uparrow",
    "✓": "bullet",
}
_MATH |= {"→": "rightarrow", "←": "leftarrow", "×": "times", "≤": "leq", "≥": "geq", "·": "cdot"}
_MATH |= {"≈": "approx", "≠": "neq", "∞": "infty", "µ": "mu", "λ": "lambda", "Λ": "Lambda"}
_MATH |= {
    letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"
}
_MATH |= {letter: unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΦΨΩ"}
_COMMANDS = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    # Straight after the \\ that ends a row, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "−": "$-$",
}
_COMMANDS |= {character: f"$\\{name}$" for character, name in _MATH.items()}
_KNOWN = "ßæÆœŒøØłŁ§¶©®™…\u2013\u2014\u2018\u2019\u201c\u201d"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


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


def _plain_grid(table: Table, columns: Sequence[int]) -> str:
    rows = [[row[i] for i in columns] for row in table.rows]
    return _grid(
        Table(table.title, [table.columns[i] for i in columns], rows),
        "simple",
        lambda text: "\n".join(printable(text).rsplit(" ", 1)),
        lambda text, _: printable(text),
    )


def _blocks(table: Table, width: int) -> list[list[int]]:
    """Groups of columns that fit `width`. Each starts with the columns that name the rows."""
    count = len(table.columns)
    first_number = next((i for i in range(1, count) if table.is_numeric(i)), 1)
    names = list(range(first_number))
    blocks = [names]
    for column in range(first_number, count):
        wider = [*blocks[-1], column]
        if blocks[-1] == names or max(map(len, _plain_grid(table, wider).splitlines())) <= width:
            blocks[-1] = wider
        else:
            blocks.append([*names, column])
    return blocks


def plain(table: Table) -> str:
    """A terminal would wrap a wide table's lines, so there it is printed in several blocks."""
    blocks, note_width = [list(range(len(table.columns)))], 120
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        blocks, note_width = _blocks(table, width), min(width, note_width)
    grid = "\n\n".join(_plain_grid(table, block) for block in blocks)
    # Signatures and paths stay in one piece, so that they can be copied.
    wrapper = textwrap.TextWrapper(note_width, break_long_words=False, break_on_hyphens=False)
    notes = [wrapper.fill(printable(note)) for note in table.notes]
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
    """As one line that pdflatex prints with no package or font beyond its own. A character that
    has no form is written as its code, with a warning."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub("-(?=-)", "-{}", escaped)  # two would join into a dash


def latex(table: Table) -> str:
    body = [
        latex_line(
            rf"\textbf{{{latex_text(c.text)}}}" if c.bold else latex_text(c.text) for c in row
        )
        for row in table.rows
    ]
    columns = "".join("r" if table.is_numeric(i) else "l" for i in range(len(table.columns)))
    head = [r"\centering", rf"\caption{{{latex_text(table.title)}}}"]
    lines = [r"\begin{table*}", *head, *latex_tabular(table, columns, body), r"\end{table*}"]
    return "\n".join([LATEX_NEEDS, *lines]) + "\n"


def latex_line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_tabular(table: Table, columns: str, body: Sequence[str]) -> list[str]:
    """The lines of the table's headings, `body` and notes. It shrinks to fit if it is too wide."""
    notes = " ".join(map(latex_text, table.notes)).replace(r"\textbar{}", r"\textbar\allowbreak{}")
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        latex_line(map(latex_text, table.columns)),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\raggedright\footnotesize {notes}",
    ]


def spreadsheet(rows: Iterable[Sequence[object]]) -> str:
    """CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+@-]", c) else c for c in row]
        for row in rows
    )
    return out.getvalue()


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii() or character in _KNOWN:
        return character
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    code = f"U+{ord(character):04X}"
    _log.warning(f"pdflatex cannot print {character}, so the .tex file has ({code}) in its place")
    return f"({code})"
