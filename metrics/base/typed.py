"""Our own stored files, read into dataclasses and checked against their annotations."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json

T = TypeVar("T")


def convert(content: Any, kind: type[T], fault: str) -> T:
    """`content` as a `kind`. Otherwise the error is `fault`, with what is wrong and where."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{fault}: {one_line(error)}") from error


def read_stored(path: Path, kind: type[T], newest: int, fault: str = "is damaged") -> T:
    """A JSON file with a `format_version` of at most `newest`."""
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not one of ours: it has no format_version")
    if version > newest:
        raise InputError(f"{path} has format {version}, newer than this release's {newest}")
    return convert(content, kind, f"{path} {fault}")
