"""The findings of a report, each with its presence, place, severity, change and span of text.

The built-in labeler reads the layout, negation and doubt. This package gives it a wider vocabulary
(`vocabulary`, `phrases`), and finds which finding each description belongs to (`attach`).
"""

import re
from bisect import insort
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from metrics.clinical.findings import attach, phrases, vocabulary
from metrics.clinical.labelers.meaning import layout

Presence = Literal["present", "absent", "uncertain"]

_RATIO = re.compile(r"(?i)\b(?:c\.?t\.?[ri]\b|cardi|heart)[^.\n\d]{0,80}[\d.,/%]*\d")
_START = attrgetter("start")
_LONGEST_STORY = 80  # words that are read together, which keeps the time linear


class Finding(Struct, frozen=True, gc=False):
    """One mention of a finding. A report that repeats itself gives the finding twice."""

    name: str
    """A key of `vocabulary.TERMS`."""
    presence: Presence = "present"
    side: Literal["left", "right", "bilateral"] | None = None
    zones: tuple[str, ...] = ()
    """Keys of `vocabulary.ZONES`. For a device, they say where its tip is."""
    severity: str | None = None
    """A key of `vocabulary.GRADES`. Small counts as mild, and large as severe."""
    size_mm: float | None = None
    """The largest dimension, or the distance of a device's tip from its landmark."""
    change: Literal["new", "worse", "better", "stable", "resolved", "moved"] | None = None
    misplaced: bool = False
    start: int = 0
    end: int = 0
    """`report[start:end]` is the text that says so."""

    @property
    def urgency(self) -> float:
        """How much the finding matters if it is there: 1, 0.5, 0.25 or 0."""
        return vocabulary.urgency(self.name, self.severity, self.misplaced)


class _Reading(Struct, gc=False):
    words: tuple[str, ...]
    statements: tuple[attach.Statement, ...]
    continues: bool


def extract_findings(report: str, denials: bool = True) -> list[Finding]:
    """Every finding that a report states, doubts or denies, in the order of the text.

    Without `denials`, which is quicker, "no effusion" is left out. "The effusion has resolved"
    and "no new effusion" are kept, since they tell of a change.
    """
    texts, ratios = layout.sentences(report)
    words, readings = _readings(texts, denials or bool(ratios))
    edges = layout.offsets(report, words) if readings else []
    found = [
        Finding(*fields, edges[2 * (start + first)], edges[2 * (start + end) - 1])
        for start, reading in readings
        for first, end, fields in reading.statements
    ]
    if ratios and all(finding.name != "cardiomegaly" for finding in found):
        start, end = named.span() if (named := _RATIO.search(report)) else (0, len(report))
        presence: Presence = "present" if any(ratios) else "absent"
        insort(found, Finding("cardiomegaly", presence, start=start, end=end), key=_START)
    return (
        found if denials else [each for each in found if each.presence != "absent" or each.change]
    )


def _readings(texts: list[str], denials: bool) -> tuple[list[str], list[tuple[int, _Reading]]]:
    """The sentences' words, and each reading that says something, with its first word's place."""
    words: list[str] = []
    readings: list[tuple[int, _Reading]] = []
    breaks: tuple[int, ...] = ()
    for text in filter(None, map(str.strip, texts)):
        reading = _read(text, denials)
        if reading.continues and readings and len(words) - readings[-1][0] < _LONGEST_STORY:
            start = readings[-1][0]
            breaks += (len(words) - start,)
            readings[-1] = start, _read(" ".join([*words[start:], *reading.words]), denials, breaks)
        elif reading.words:
            breaks = ()
            readings.append((len(words), reading))
        words += reading.words
    return words, [(start, reading) for start, reading in readings if reading.statements]


@lru_cache(maxsize=1 << 16)
def _read(text: str, denials: bool, breaks: tuple[int, ...] = ()) -> _Reading:
    sentence = phrases.read(text.split(), denials, breaks)
    found = attach.statements(sentence, denials)
    return _Reading(tuple(sentence.written), tuple(found), phrases.continues(sentence))
