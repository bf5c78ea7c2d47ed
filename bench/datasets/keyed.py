"""JSON files that hold an object for each study, under its id."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from metrics.base.errors import InputError
from metrics.base.files import read_json

T = TypeVar("T")

Text = str | float | None
"""pandas writes a missing text as NaN or null."""

_START = 1 << 16


def starts_with_study(path: Path, field: str) -> bool:
    """Whether `path` is such a file, with `field` in its first study. Only its start is read."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_START).decode("utf-8-sig", "replace")
    # Outside texts, no brace may come before the field.
    pattern = rf'\s*\{{\s*"[^"]*"\s*:\s*\{{(?:"(?:[^"\\]|\\.)*+"|[^"{{}}])*?"{field}"\s*:'
    return bool(re.match(pattern, start))


def read_studies(path: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """Each study's id, and its object as `kind`: a `msgspec.Struct`, or `dict` to keep it whole."""
    content: Any = read_json(path)
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path} must hold one object, with each study under its id")
    for name in list(content):
        try:
            yield name, msgspec.convert(content.pop(name), kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}, study {name!r}: {error}") from error


def text_of(value: Text) -> str:
    """On one line; "" for none."""
    if isinstance(value, float):
        return "" if value != value else f"{value:.15g}"
    return " ".join(value.split()) if value else ""
