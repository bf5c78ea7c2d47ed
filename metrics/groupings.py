"""Slices: what `--by` takes, and the scores on each. A slice sums some of the whole's rows, under
the whole's resamples, so CIDEr's document frequencies and the cleaning stay those of the whole."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.base.errors import InputError, first_few, unknown
from metrics.clinical.labels import LABELS
from metrics.core import resampling
from metrics.core.estimate import FEWEST_STUDIES, Estimate
from metrics.core.metric import Floats, Statistic
from metrics.core.scores import Score, Slice
from metrics.readers.delimited import column_key

Mask = NDArray[np.bool_]
Part = dict[str, Estimate]
"""A system's scores on some of the rows."""
REST = "the rest"
_MOST_PAIRED = 6
_UNDEFINED = "undefined on this slice"
BUILT_IN = ("normal", "finding", "length", "seen")
MOST_SLICES = 50
MISSING = "(missing)"
_FEW_NUMBERS = 10
_ALIASES = {"abnormal": "normal", "findings": "finding"}
_NOT_A_NUMBER = ("", "na", "n/a", "nan", "none", "null", "unknown", "-", "?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_VIEWS = ("view_position", "viewposition", "projection")


@dataclass(frozen=True)
class Grouping:
    """One way to divide the references: each slice's name, and which rows it has."""

    by: str
    masks: Mapping[str, Mask]
    overlapping: bool = False
    """Whether a row may be in several slices, or in none, as with findings."""


def _scores(part: Part, names: Sequence[str]) -> dict[str, Score]:
    return {
        name: part[name].score()
        if math.isfinite(part[name].value)
        else Score(None, reason=_UNDEFINED)
        for name in names
        if name in part
    }


def score_parts(
    statistics: Sequence[Statistic],
    studies: NDArray[np.int64],
    masks: Sequence[Mask],
    resamples: int,
) -> Iterator[Part]:
    """One for each mask, none of which is empty."""
    every = resampling.bootstrap_subsets(statistics, studies, masks, resamples)
    for mask, replicates in zip(masks, every, strict=True):
        values = {k: v for each in statistics for k, v in each.take(mask).values().items()}
        units = len(np.unique(studies[mask]))
        kept = replicates if units >= FEWEST_STUDIES else {}
        yield {name: Estimate(value, kept.get(name), units) for name, value in values.items()}


def score_slices(
    statistics: Sequence[Statistic],
    studies: NDArray[np.int64],
    groupings: Sequence[Grouping],
    names: Sequence[str],
    resamples: int,
) -> list[Slice]:
    """The scores called `names` on each slice that has a row, with the gaps between slices."""
    masks: dict[tuple[str, str, bool], Mask] = {}
    for grouping in groupings:
        own = {name: mask for name, mask in grouping.masks.items() if mask.any()}
        for name, mask in own.items():
            masks[grouping.by, name, True] = mask
            if (grouping.overlapping or len(own) > _MOST_PAIRED) and not mask.all():
                masks[grouping.by, name, False] = ~mask
    scored = score_parts(statistics, studies, list(masks.values()), resamples)
    parts, slices = dict(zip(masks, scored, strict=True)), []
    for grouping in groupings:
        by = grouping.by
        order = [name for name in grouping.masks if (by, name, True) in parts]
        for place, name in enumerate(order):
            if (by, name, False) in parts:
                others = {REST: parts[by, name, False]}
            elif grouping.overlapping:
                others = {}
            else:
                others = {later: parts[by, later, True] for later in order[place + 1 :]}
            part, samples = parts[by, name, True], int(masks[by, name, True].sum())
            gaps = {
                key: _scores({k: part[k].minus(other[k]) for k in names if k in part}, names)
                for key, other in others.items()
            }
            slices.append(Slice(by, name, samples, _scores(part, names), gaps))
    return slices


def split_by(texts: str | Iterable[str]) -> list[str]:
    """`--by` as a list of NAME or NAME:EDGE:EDGE. A number after a comma is one more edge."""
    specs: list[str] = []
    for text in [texts] if isinstance(texts, str) else texts:
        if not (items := list(filter(None, map(str.strip, text.split(","))))):
            raise InputError(f"--by needs a name: {', '.join(BUILT_IN)}, or a column")
        for item in items:
            if specs and ":" in specs[-1] and _NUMBER.fullmatch(item):
                specs[-1] += f":{item}"
            else:
                name, colon, edges = item.partition(":")
                key = _ALIASES.get(name.lower(), name.lower())
                specs.append((key if key in BUILT_IN else name) + colon + edges)
    return list(dict.fromkeys(specs))


def by_normal(true: Mapping[str, Mask]) -> Grouping:
    """Where No Finding is not among the `true` labels, it follows from the diseases that are."""
    diseases = [mask for label, mask in true.items() if label in LABELS[1:-1]]
    if LABELS[0] not in true and not diseases:
        raise InputError("--by normal needs No Finding or a disease among the reference labels")
    normal = true[LABELS[0]] if LABELS[0] in true else ~np.any(diseases, axis=0)
    return Grouping("normal", {"normal": normal, "abnormal": ~normal})


def by_finding(true: Mapping[str, Mask]) -> Grouping:
    masks = {label: mask for label, mask in true.items() if label != LABELS[0]}
    return Grouping("finding", masks, overlapping=True)


def by_seen(seen: Mask) -> Grouping:
    return Grouping("seen", {"seen": seen, "unseen": ~seen})


def by_length(spec: str, references: Sequence[str]) -> Grouping:
    words = [sum(any(map(str.isalnum, word)) for word in text.split()) for text in references]
    masks = _bins(spec, np.array(words, dtype=np.float64))
    return Grouping(spec, {f"{name} words": mask for name, mask in masks.items()})


def find_column(name: str, columns: Mapping[str, Sequence[Any]]) -> Sequence[Any]:
    """`column.NAME` reaches a column that has a built-in's name."""
    keys = {column_key(key): key for key in columns}
    wanted = column_key(name.removeprefix("column."))
    for key in (wanted, *(_VIEWS if wanted == "view" else ())):
        if key in keys:
            return columns[keys[key]]
    if wanted == "view":
        raise InputError("--by view needs a view column, and these references have none")
    raise unknown("slice or column", name, [*BUILT_IN, *columns])


def by_column(spec: str, cells: Sequence[Any]) -> Grouping:
    """A slice for each value, or for each range of a column that has many numbers."""
    name, _, option = spec.partition(":")
    cells = ["" if cell is None else str(cell).strip() for cell in cells]
    values = dict.fromkeys(cells)
    words = [v for v in values if v.lower() not in _NOT_A_NUMBER and not _NUMBER.fullmatch(v)]
    has_numbers = any(map(_NUMBER.fullmatch, values))
    if option not in ("", "each") and (words or not has_numbers):
        raise InputError(f"--by {spec} needs numbers, but {name} has {first_few(words or [''])}")
    if has_numbers and not words:
        numbers = np.array([float(c) if _NUMBER.fullmatch(c) else math.nan for c in cells])
        missing = np.isnan(numbers)
        distinct = np.unique(numbers[~missing])
        if option != "each" and (option or len(distinct) > _FEW_NUMBERS):
            return Grouping(spec, _bins(spec, numbers) | {MISSING: missing})
        _check_count(name, len(distinct), "")
        masks = {_text(value): numbers == value for value in distinct}
        return Grouping(spec, masks | {MISSING: missing})
    hint = f"; it cannot be cut into ranges, since it has {first_few(words)}" if has_numbers else ""
    _check_count(name, len(values), hint)
    named = np.array([cell or MISSING for cell in cells], dtype=object)
    order = sorted(set(named), key=lambda value: (value == MISSING, value.lower(), value))
    return Grouping(spec, {value: named == value for value in order})


def _check_count(name: str, count: int, hint: str) -> None:
    if count > MOST_SLICES:
        raise InputError(f"{name} has {count:,} values, and --by takes {MOST_SLICES} at most{hint}")


def _bins(spec: str, numbers: Floats) -> dict[str, Mask]:
    """Cut at the spec's edges, or else into thirds. An edge belongs to the range above it."""
    name, *given = spec.split(":")
    if not all(_NUMBER.fullmatch(edge.strip()) for edge in given):
        raise InputError(f"--by {spec}: the edges of ranges are numbers, as in {name}:40:65")
    _check_count(spec[:40], len(given) + 1, "")
    known = numbers[~np.isnan(numbers)]
    edges = sorted(set(map(float, given)))
    if not edges:
        thirds = np.quantile(known, [1 / 3, 2 / 3], method="higher")
        above = np.unique(known)[1:]
        # Where most values are the smallest, a cut there would divide nothing.
        edges = sorted({max(edge, above[0]) for edge in thirds}) if len(above) else [known[0]]
    masks = {f"under {_text(edges[0])}": numbers < edges[0]}
    for low, high in pairwise(edges):
        masks[f"{_text(low)} to under {_text(high)}"] = (numbers >= low) & (numbers < high)
    return masks | {f"{_text(edges[-1])} or more": numbers >= edges[-1]}


def _text(number: float) -> str:
    return np.format_float_positional(number, trim="-")
