"""Which sections of a report are the text to be written."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from bench.datasets.samples import Sample
from metrics.base.errors import InputError

_log = logging.getLogger(__name__)

Sections = Literal["findings", "impression", "findings+impression"]
ABOUT_SECTIONS = "the text to be written; findings+impression needs either"


def target(findings: str, impression: str, sections: str) -> str:
    """The wanted text, or "" if the report has none of it."""
    if sections == "findings":
        return findings if findings.strip() else ""
    if sections == "impression":
        return impression if impression.strip() else ""
    return " ".join(filter(None, (findings.strip(), impression.strip())))


def with_text(
    samples: Mapping[str, Sequence[Sample]], sections: str, origin: Path
) -> dict[str, list[Sample]]:
    """The samples that have a report, with a note of how many lack these `sections`."""
    kept = {name: [row for row in rows if row.report] for name, rows in samples.items()}
    wanted = sections.replace("+", " or ")
    if bare := [name for name, rows in samples.items() if rows and not kept[name]]:
        raise InputError(f"{origin} leaves no study for the {bare[0]} split: none has {wanted}")
    lost = {name: len(rows) - len(kept[name]) for name, rows in samples.items()}
    if counts := ", ".join(f"{count:,} in {name}" for name, count in lost.items() if count):
        _log.info(f"rows that have no {wanted} are left out: {counts}")
    return kept


def on_one_line(text: str) -> str:
    return " ".join(text.split())
