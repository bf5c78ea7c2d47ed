"""A grid of settings, and the trials that it stands for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from metrics.base.errors import InputError
from metrics.base.settings import parse_pairs, split_list

MOST_TRIALS = 1000


def parse_grid(texts: Sequence[str]) -> dict[str, list[str]]:
    """`--grid KEY=A,B`. A key that is given twice has the values of both."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        ((key, values),) = parse_pairs([text], "--grid").items()
        grid.setdefault(key, []).extend(split_list(values))
    return grid


def combinations(grid: Mapping[str, Any], settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every choice of one value for each key; the last key changes fastest."""
    if not grid:
        raise InputError("a sweep needs a grid, as in --grid epochs=5,10")
    choices = {key: _values(values) for key, values in grid.items()}
    for key, values in choices.items():
        if not values:
            raise InputError(f"--grid {key} has no values")
        if any(
            key.rpartition(".")[2] == fixed or fixed.endswith(f".{key}") or key == fixed
            for fixed in settings
        ):
            raise InputError(f"{key} is in both --grid and --set; leave it out of one")
    if (count := math.prod(map(len, choices.values()))) > MOST_TRIALS:
        raise InputError(f"this grid has {count:,} trials, and the limit is {MOST_TRIALS:,}")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _values(given: Any) -> list[Any]:
    if isinstance(given, str):
        return split_list(given)
    return list(given) if isinstance(given, Iterable) else [given]
