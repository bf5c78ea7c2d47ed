"""The studies of the case browser. They are the only reports and images that a page can hold."""

import base64
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    """A text, with the findings that the labeler reads in it and in each of its sentences."""

    findings: tuple[str, ...]
    sentences: tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Reading:
    """One row's report on one study."""

    report: Report
    scores: list[float | None]
    """In the order of `Cases.metrics`."""


@dataclass(frozen=True)
class Case:
    id: str
    pictures: list[bytes]
    """JPEG."""
    reference: Report
    readings: list[Reading]
    """In the order of `Cases.rows`."""


@dataclass(frozen=True)
class Cases:
    rows: list[str]
    """The labels of the board's rows whose predictions were at hand."""
    metrics: list[str]
    studies: list[Case]
    notes: list[str]


def packed(cases: Cases) -> dict[str, Any]:
    """For the page's script. Reports and sentences repeat a lot, so each is stored once."""
    reports: dict[Report, int] = {}
    sentences: dict[tuple[str, tuple[str, ...]], int] = {}
    studies = [
        {
            "id": case.id,
            "pictures": [base64.b64encode(picture).decode() for picture in case.pictures],
            "reference": reports.setdefault(case.reference, len(reports)),
            "reports": [reports.setdefault(each.report, len(reports)) for each in case.readings],
            "scores": [
                [None if score is None else round(score, 4) for score in each.scores]
                for each in case.readings
            ],
        }
        for case in cases.studies
    ]
    texts = [
        [report.findings, [sentences.setdefault(s, len(sentences)) for s in report.sentences]]
        for report in reports
    ]
    return {"rows": cases.rows, "studies": studies, "reports": texts, "sentences": list(sentences)}
