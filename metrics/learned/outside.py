"""What the metrics that are computed elsewhere share: their scores' names and numbers."""

import math
import re
from collections.abc import Sequence
from typing import Any

from metrics.base.errors import InputError, unknown
from metrics.core.metric import Output
from metrics.readers.delimited import column_key

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def split_names(text: str) -> list[str]:
    """`a+b`, as an option gives several names."""
    return list(dict.fromkeys(column_key(name) for name in text.split("+") if name.strip()))


def outputs_for(names: Sequence[str], lower: str) -> list[Output]:
    """`lower` names the scores of which less is better. RadCliQ is known to be one."""
    lowered = split_names(lower)
    for name in lowered:
        if name not in names:
            raise unknown("score in lower=", name, names)
    lowered += [name for name in names if re.fullmatch(r"radcliq(_?v[01])?", name)]
    return [Output(name, higher_is_better=name not in lowered) for name in names]


def as_number(cell: Any) -> float | None:
    """A finite number, with a decimal point or comma; None for anything else."""
    text = str(cell).strip().replace("−", "-").replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def check_one_decimal_mark(cells: Sequence[Any], file: str) -> None:
    """Beside decimal commas, 1.500 may well mean fifteen hundred."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    dotted = [
        text for text in texts if "." in text and _THOUSANDS.fullmatch(text.replace(".", ","))
    ]
    if dotted and any("," in text for text in texts):
        raise InputError(f"{file} has decimal commas, so {dotted[0]} is unclear; use only one mark")


def numbers(cells: Sequence[Any], places: Sequence[str], name: str) -> list[float]:
    """One score's cells. `places` begin the message for a cell that is no number."""
    values = []
    for cell, place in zip(cells, places, strict=True):
        if (value := as_number(cell)) is None:
            shown = "missing" if cell in (None, "") else f"{str(cell)[:20]!r}, not a number"
            raise InputError(f"{place}: {name} is {shown}")
        values.append(value)
    commas = [row for row, cell in enumerate(cells) if "," in str(cell)]
    if commas and all(_THOUSANDS.fullmatch(str(cells[row]).strip()) for row in commas):
        raise InputError(
            f"{places[commas[0]]}: the comma in {cells[commas[0]]} could mark decimals or "
            f"thousands; write {name} with decimal points and no commas"
        )
    return values
