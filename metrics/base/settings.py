"""Typed, flat configs, and `KEY=VALUE` text turned into them."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin, get_type_hints

from metrics.base.errors import InputError, unknown
from metrics.base.storage import file_digest

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Any,
    about: str,
    low: float = -math.inf,
    high: float = math.inf,
    file: bool = False,
    trains: bool = True,
) -> Any:
    """A config field with its help and range. If it may name a `file`, the content counts too.

    One that only `generate` reads has `trains=False`, so that changing it reuses a trained model.
    """
    facts = {"about": about, "range": (low, high), "file": file, "trains": trains}
    return field(default=default, metadata=facts)


@dataclass(frozen=True)
class Config:
    """Base of every method's settings. Fields are bool, int, float, str or a Literal of strings."""

    def __post_init__(self) -> None:
        for item in fields(self):
            low, high = item.metadata.get("range", (-math.inf, math.inf))
            value = getattr(self, item.name)
            if isinstance(value, int | float) and not low <= value <= high:
                limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
                raise InputError(f"{item.name} must be {limits}, not {value}")

    @classmethod
    def keys(cls) -> list[str]:
        return [item.name for item in fields(cls)]

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from typed values or their text; the rest keep their defaults."""
        kinds, known = get_type_hints(cls), cls.keys()
        for key in values:
            if key not in known:
                raise unknown("setting", key, known)
        return cls(**{key: _convert(key, value, kinds[key]) for key, value in values.items()})

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        """The values, with each file that they name replaced by a digest of its content."""
        values = asdict(self)
        for item in fields(self):
            if training_only and not item.metadata.get("trains", True):
                del values[item.name]
            elif item.metadata.get("file") and Path(values[item.name]).is_file():
                values[item.name] = file_digest(Path(values[item.name]))
        return values


def _convert(key: str, value: Any, kind: Any) -> Any:
    text = str(value).strip()
    if get_origin(kind) is Literal:
        if text not in get_args(kind):
            raise unknown(key, text, get_args(kind))
        return text
    if kind not in _KINDS:
        raise InputError(f"setting {key} must be declared as bool, int, float, str or a Literal")
    try:
        converted = _BOOLEANS[text.lower()] if kind is bool else kind(text)
        if kind is float and not math.isfinite(converted):
            raise ValueError(text)
    except (KeyError, ValueError):
        raise InputError(f"{key} takes {_KINDS[kind]}, not {text!r}") from None
    return converted
