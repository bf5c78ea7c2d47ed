"""Plain values, turned into dataclasses and checked against their annotations."""

from typing import Any, TypeVar

import msgspec

from metrics.base.errors import InputError, one_line

T = TypeVar("T")


def convert(content: Any, kind: type[T], fault: str) -> T:
    """`content` as a `kind`. Otherwise the error is `fault`, with what is wrong and where."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{fault}: {one_line(error)}") from error
