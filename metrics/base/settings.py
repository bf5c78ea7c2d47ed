"""Typed, flat configs, and `KEY=VALUE` text turned into them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

from metrics.base.errors import InputError, unknown
from metrics.base.storage import content_digest

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Any,
    about: str,
    low: float = -math.inf,
    high: float = math.inf,
    file: bool = False,
    trains: bool = True,
    added: bool = False,
    weights: bool = False,
    private: bool = False,
    incidental: bool = False,
) -> Any:
    """A field of a `Config`, with its help text `about` and its range from `low` to `high`.

    file: the value may name a file or folder, whose content then counts in a run's identity.
    trains: False if only `generate` reads it, so that changing it reuses a trained model.
    added: True for a setting added after runs were stored. At its default it stays out of a
        run's identity, so those runs are not trained again.
    weights: the value names pretrained weights, on the hub or in a folder. `doctor` checks them,
        a folder counts by its content, and the record keeps a hub model's revision.
    private: the value says what is run, or where data goes. A model's card leaves it out, and it
        is never taken from a stored run: the user gives it again, as `--method METHOD:VALUE`.
    incidental: it changes no result, as with a timeout, so it is in neither a run's identity nor
        its record.
    """
    facts = {"about": about, "range": (low, high), "file": file or weights, "trains": trains}
    marks = {"added": added, "weights": weights, "private": private, "incidental": incidental}
    return field(default=default, metadata=facts | marks)


@dataclass(frozen=True)
class Config:
    """Base of every method's settings. Fields are bool, int, float, str or a Literal of strings."""

    unused_settings: ClassVar[tuple[str, ...]] = ()
    """The inherited settings that would do nothing, and that `--set` therefore does not offer."""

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
    def marked(cls, mark: str) -> list[str]:
        """The keys of the settings that are `private`, `incidental` or `weights`."""
        return [item.name for item in fields(cls) if item.metadata.get(mark)]

    @classmethod
    def without(cls, mark: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values of the settings that do not have the mark."""
        return {key: value for key, value in values.items() if key not in cls.marked(mark)}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from typed values or their text; the rest keep their defaults."""
        kinds, known = get_type_hints(cls), cls.keys()
        for key in values:
            if key not in known:
                raise unknown("setting", key, known)
        return cls(**{key: _convert(key, value, kinds[key]) for key, value in values.items()})

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        """The values that tell one run from another; a file or folder stands by its content."""
        values = asdict(self)
        for item in fields(self):
            value, facts = values[item.name], item.metadata
            is_unused_addition = facts.get("added") and value == item.default
            is_decoding = training_only and not facts.get("trains", True)
            if is_unused_addition or is_decoding or facts.get("incidental"):
                del values[item.name]
            elif facts.get("file") and value and _is_path(value):
                values[item.name] = content_digest(Path(value).expanduser())
        return values

    def weights(self) -> dict[str, str]:
        """The settings that name pretrained weights, with their values."""
        return {key: getattr(self, key) for key in self.marked("weights") if getattr(self, key)}


def _is_path(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (these take any text)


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


def parse_pairs(texts: Sequence[str], option: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} takes KEY=VALUE, not {text!r}")
        pairs[key.strip()] = value
    return pairs


def split_argument(text: str, keys: Sequence[str]) -> tuple[str, dict[str, str]]:
    """`VALUE,KEY=VALUE,…`. The first may have commas of its own, so options come off the end."""
    options: dict[str, str] = {}
    while found := re.fullmatch(rf"""(.*),\s*({"|".join(keys)})=([^,"']*)""", text, re.DOTALL):
        text, options = found[1], {found[2]: found[3]} | options
    return text, options


def split_list(text: str) -> list[str]:
    """The distinct items of a comma-separated option."""
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
