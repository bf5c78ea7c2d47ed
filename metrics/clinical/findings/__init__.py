"""The findings of a report, each with its presence, place, severity, change and span of text.

The built-in labeler reads the layout, negation and doubt. This package gives it a wider vocabulary
(`vocabulary`, `phrases`), and finds which finding each description belongs to (`attach`).
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from metrics.clinical.findings import attach, phrases, vocabulary
from metrics.clinical.labelers.meaning import layout

_LONGEST_STORY = 80  # words that are read together, which keeps the time linear


@dataclass(frozen=True, slots=True)
class Finding:
    """One mention of a finding. A report that repeats itself gives the finding twice."""

    name: str
    """A key of `vocabulary.TERMS`."""
    presence: Literal["present", "absent", "uncertain"] = "present"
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


class _Reading(NamedTuple):
    words: list[str]
    statements: list[attach.Statement]
    continues: bool


def extract_findings(report: str) -> list[Finding]:
    """Every finding that a report states, doubts or denies, in the order of the text."""
    texts, _ = layout.sentences(report)
    words: list[str] = []
    placed: list[tuple[int, _Reading]] = []
    for reading in map(_read, texts):
        if reading.continues and placed and len(words) - placed[-1][0] < _LONGEST_STORY:
            start = placed[-1][0]
            placed[-1] = start, _read(" ".join(words[start:] + reading.words), len(words) - start)
        elif reading.words:
            placed.append((len(words), reading))
        words += reading.words
    edges = layout.offsets(report, words)
    return [
        Finding(*fields, edges[2 * (start + first)], edges[2 * (start + end) - 1])
        for start, reading in placed
        for first, end, fields in reading.statements
    ]


@lru_cache(maxsize=1 << 16)
def _read(text: str, second: int = 0) -> _Reading:
    """`second` is the word at which a sentence begins that goes on about the one before it."""
    words = text.split()
    sentence = phrases.read(words, second)
    return _Reading(words, attach.statements(sentence), sentence.continues)
