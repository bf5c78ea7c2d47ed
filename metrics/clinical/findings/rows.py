"""Reports' findings as the rows of a table."""

from collections.abc import Sequence
from typing import Any

from metrics.clinical.findings import Finding, extract_findings

_DESCRIBED = [field for field in Finding.__struct_fields__ if field != "name"]
COLUMNS = ("report", "id", "finding", *_DESCRIBED, "urgency", "text")


def finding_rows(reports: Sequence[str], ids: Sequence[str] | None) -> list[dict[str, Any]]:
    """One row of `COLUMNS` for each finding. `report` counts the reports from 1."""
    return [
        {
            "report": place + 1,
            "id": ids[place] if ids else None,
            "finding": finding.name,
            **{name: getattr(finding, name) for name in _DESCRIBED},
            "urgency": finding.urgency,
            "text": report[finding.start : finding.end],
        }
        for place, report in enumerate(reports)
        for finding in extract_findings(report)
    ]
