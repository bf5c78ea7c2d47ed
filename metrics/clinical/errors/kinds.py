"""The six kinds of error that radiologists counted for ReXVal (Yu et al., Patterns 2023)."""

from dataclasses import dataclass

Span = tuple[int, int]
KINDS = {
    "false_finding": "False finding",
    "omitted_finding": "Omitted finding",
    "wrong_place": "Wrong place",
    "wrong_severity": "Wrong severity",
    "invented_comparison": "Invented comparison",
    "omitted_comparison": "Omitted comparison",
}
"""Each kind's title, by its name."""


@dataclass(frozen=True)
class FindingError:
    """Something that a radiologist would correct in a prediction."""

    kind: str
    """A key of `KINDS`."""
    prediction: Span | None
    reference: Span | None
    """The start and end of the characters that it concerns, in each text that has any."""
    reason: str
    weight: float
    """What it costs, up to 1 for an urgent finding that is false or omitted."""
