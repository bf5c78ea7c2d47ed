"""The findings and zones that the extractor knows, as `vocabulary.toml` gives them."""

import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

VERSION = "findings-2"
"""Goes into signatures, so it changes whenever the extracted findings would."""
COMPARISON = "comparison"
"""The name given to a comparison with a prior study that is about no particular finding."""
GRADES = {
    "borderline": 0.5,
    "mild": 1.0,
    "mild to moderate": 1.5,
    "moderate": 2.0,
    "moderate to severe": 2.5,
    "severe": 3.0,
}


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A kind of finding. The head of `vocabulary.toml` explains the fields."""

    urgency: float
    parent: str = ""
    if_mild: float | None = None
    if_severe: float | None = None
    regions: tuple[str, ...] = ()
    sided: bool = True
    diffuse: bool = False
    lasts: bool = False
    misplaced_in: tuple[str, ...] = ()
    tip_mm: tuple[float, float] | None = None
    words: str = ""
    large: str = ""
    when: tuple[tuple[str, str], ...] = ()
    of: tuple[tuple[str, str], ...] = ()
    mesh: tuple[str, ...] = ()
    mesh_in: dict[str, tuple[str, ...]] = {}


class Zone(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    region: str
    words: str
    parent: str = ""
    beside: tuple[str, ...] = ()


_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_INHERITED = ("regions", "sided", "diffuse", "lasts", "misplaced_in")
_URGENCIES = ("urgency", "if_mild", "if_severe")


def _fields(name: str) -> dict[str, Any]:
    own = _DATA["findings"][name]
    above = _fields(own["parent"]) if "parent" in own else {}
    inherited = _INHERITED if "urgency" in own else _INHERITED + _URGENCIES
    return {key: above[key] for key in inherited if key in above} | own


TERMS = {name: msgspec.convert(_fields(name), Term) for name in _DATA["findings"]}
ZONES = {
    name: msgspec.convert({"region": region, **fields}, Zone)
    for region, zones in _DATA["zones"].items()
    for name, fields in zones.items()
}
DESCRIPTIONS: dict[str, dict[str, str]] = _DATA["descriptions"]
PAIRED = frozenset(_DATA["paired"].split())
NOT_FINDINGS: str = _DATA["not_findings"]


@cache
def lineage(name: str) -> tuple[str, ...]:
    """A finding, and then each vaguer name for it."""
    return (name, *lineage(TERMS[name].parent)) if TERMS[name].parent else (name,)


@cache
def zone_lineage(zone: str) -> tuple[str, ...]:
    """A zone, and then each wider one that holds it."""
    return (zone, *zone_lineage(ZONES[zone].parent)) if ZONES[zone].parent else (zone,)


def zones_agree(first: Collection[str], second: Collection[str]) -> bool:
    """Whether two descriptions may be of one place. One that names no zone contradicts nothing."""
    return not (first and second) or any(
        _reaches(one, other) or _reaches(other, one) for one in first for other in second
    )


def _reaches(zone: str, other: str) -> bool:
    return other in zone_lineage(zone) or other in ZONES[zone].beside


@cache
def is_device(name: str) -> bool:
    return lineage(name)[-1] == "device"


@cache
def urgency(name: str, severity: str | None = None, misplaced: bool = False) -> float:
    """1 if a finding is urgent, 0.5 if it changes treatment, 0.25 if it is worth noting, or 0."""
    if misplaced:
        return 1.0
    term, grade = TERMS[name], GRADES[severity or "moderate"]
    graded = term.if_mild if grade <= 1 else term.if_severe if grade > 2 else None
    return term.urgency if graded is None else graded


def mesh_headings(name: str, zones: Collection[str] = ()) -> tuple[str, ...]:
    """The headings under which IU-Xray's coders would file a finding."""
    term = TERMS[name]
    return tuple(heading for zone in zones for heading in term.mesh_in.get(zone, ())) or term.mesh
