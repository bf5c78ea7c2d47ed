"""What was known before a study was read: its date, as text that sorts in the order of time,
and its indication, which must give nothing of its own findings or impression away."""

import logging
import re
import string
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from functools import cache
from pathlib import Path

from metrics.base.errors import first_few

_log = logging.getLogger(__name__)

_COUNT = re.compile(r"(\d{1,5})(\.0*)?", re.ASCII)  # six digits may be 310120 or 200131

_LATER_SECTION = re.compile(r"\b(findings?|impressions?|conclusions?)\s*:", re.IGNORECASE)
_SPACES = str.maketrans(dict.fromkeys(string.punctuation.replace(".", ""), " "))
# In words. "Pneumonia." may well be both the question and the answer, and "Right foot." both
# the indication and a title within the findings.
_SHORTEST_SECTION, _SHORTEST_SENTENCE = 2, 4


def ordinal(text: str) -> str:
    """For a study's place among its patient's, or a count of days; "" if it is not one."""
    return match[1].zfill(5) if (match := _COUNT.fullmatch(text)) else ""


@cache
def iso_day(text: str) -> str:
    """For a day that is written with its year first; "" if it is not one."""
    try:
        return date.fromisoformat(re.sub("[/.]", "-", _padded(text.removesuffix(".0")))).isoformat()
    except ValueError:
        return ""


def from_dicom(day: str, clock: str = "") -> str:
    """From StudyDate and StudyTime. MIMIC-CXR's table has lost the time's leading zeros."""
    day, whole = iso_day(day), clock.partition(".")[0]
    try:
        return f"{day}T{time.fromisoformat(whole.zfill(6))}" if day and whole else day
    except ValueError:
        return day


def _padded(text: str) -> str:
    """Spreadsheets write 2020/9/30 8:05."""
    return re.sub(r"\b\d\b", r"0\g<0>", text)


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
    written, _, clock = text.replace("T", " ").partition(" ")
    if not (day := iso_day(written)):
        return "", ""
    if not clock:
        return "local", day
    try:
        moment = datetime.fromisoformat(f"{day}T{_padded(clock)}")
    except ValueError:
        return "", ""
    if moment.tzinfo:
        return "zoned", moment.astimezone(UTC).isoformat(timespec="seconds")
    return "local", moment.isoformat(timespec="seconds")


def safe_indication(indication: str, *sections: str) -> str:
    """`indication` on one line, up to any header of a later section that has run into it.

    It is "" if it still quotes one of `sections`, or a sentence of one, whatever the case,
    spacing and punctuation.
    """
    if ":" in indication and (header := _LATER_SECTION.search(indication)):
        indication = indication[: header.start()]
    words = indication.lower().translate(_SPACES).replace(".", " ").split()
    if words in ([], ["nan"]):  # which pandas writes for none
        return ""
    known, said = set(words), f" {' '.join(words)} "
    for section in sections:
        sentences = [part.split() for part in section.lower().translate(_SPACES).split(".")]
        for quote in sentences:
            is_possible = len(quote) >= _SHORTEST_SENTENCE and known.issuperset(quote)
            if is_possible and f" {' '.join(quote)} " in said:
                return ""
        if _SHORTEST_SECTION <= sum(map(len, sentences)) <= len(words):
            whole = " ".join(word for sentence in sentences for word in sentence)
            if f" {whole} " in said:
                return ""
    return " ".join(indication.split())
