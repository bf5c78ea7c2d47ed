"""Dates as text that sorts in the order of time."""

import logging
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from metrics.base.errors import first_few

_log = logging.getLogger(__name__)

_COUNT = re.compile(r"(\d{1,5})(\.0*)?", re.ASCII)  # six digits may be 310120 or 200131
_DAY = re.compile(r"(19\d\d|2\d\d\d)(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d)(?:\.0*)?)", re.ASCII)
_DAY_AND_TIME = re.compile(rf"(?P<day>{_DAY.pattern})(?:[T ](?P<time>\d.*))?", re.ASCII)
_TIME = re.compile(r"(\d{1,6})(\.\d*)?", re.ASCII)


def ordinal(text: str) -> str:
    """For a study's place among its patient's, or a count of days; "" if it is not one."""
    return match[1].zfill(5) if (match := _COUNT.fullmatch(text)) else ""


@cache
def iso_day(text: str) -> str:
    """For a day that is written with its year first; "" if it is not one."""
    if not (match := _DAY.fullmatch(text)):
        return ""
    year, month, day = map(int, filter(None, match.groups()))
    try:
        return datetime(year, month, day).date().isoformat()
    except ValueError:
        return ""


def from_dicom(day: str, time: str = "") -> str:
    """From StudyDate and StudyTime. MIMIC-CXR's table has lost the time's leading zeros."""
    day, match = iso_day(day), _TIME.fullmatch(time)
    if not (day and match):
        return day
    digits = match[1].zfill(6)
    return f"{day}T{digits[:2]}:{digits[2:4]}:{digits[4:]}"


def warn_of_unread(written: set[str], read: Callable[[str], str], origin: Path) -> None:
    """A spreadsheet may have rewritten a release's dates, and its priors would vanish unnoticed."""
    if unread := sorted(text for text in written if text and not read(text)):
        _log.warning(
            f"{origin} has dates in another form than the release's, so those studies have no "
            f"prior and are not one: {first_few(unread)}"
        )


def sortable(texts: Iterable[str]) -> dict[str, str]:
    """Each of a user's dates in a form that sorts. A `ValueError` says why they cannot be."""
    found = {text: _read(text) for text in dict.fromkeys(texts) if text}
    examples = {kind: text for text, (kind, _) in reversed(found.items())}
    if "" in examples:
        raise ValueError(f"{examples[''][:40]!r} is not written like 2020-01-31")
    if len(examples) > 1:
        one, other, *_ = examples.values()
        raise ValueError(f"{one!r} and {other!r} cannot be put in order")
    return {text: value for text, (_, value) in found.items()}


def _read(text: str) -> tuple[str, str]:
    """Its kind, within which it can be compared, and its sortable form."""
    if number := ordinal(text):
        return "number", number
    match = _DAY_AND_TIME.fullmatch(text)
    if not (match and (day := iso_day(match["day"]))):
        return "", ""
    if not match["time"]:
        return "local", day
    try:
        moment = datetime.fromisoformat(f"{day}T{re.sub(r'^(?=.:)', '0', match['time'])}")
    except ValueError:
        return "", ""
    if moment.tzinfo:
        return "zoned", moment.astimezone(UTC).isoformat(timespec="seconds")
    return "local", moment.isoformat(timespec="seconds")
