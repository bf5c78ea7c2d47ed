"""The one error that stands for a mistake in what the user gave."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name, with a suggestion where one is close."""
    options = sorted(choices)
    close = get_close_matches(name.lower(), options, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(options)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def first_few(items: Sequence[object], shown: int = 3) -> str:
    """The start of a list, for a one-line message."""
    return ", ".join(map(repr, items[:shown])) + (", …" if len(items) > shown else "")


def repeated(items: Iterable[str]) -> list[str]:
    return [item for item, count in Counter(items).items() if count > 1]


def one_line(error: BaseException, limit: int = 200) -> str:
    """Another library's error, short enough to quote inside ours."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "…"
