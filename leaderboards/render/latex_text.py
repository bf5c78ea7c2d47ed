"""Any text as LaTeX that pdflatex prints with no package or font beyond its own."""

import logging
import re
import unicodedata

_log = logging.getLogger(__name__)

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


def escape(text: str) -> str:
    """`text` is one line. A character that has no form is written as its code, with a warning."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", escaped)  # two would join into a dash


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
