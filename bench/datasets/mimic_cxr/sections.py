"""The findings and impression of a MIMIC-CXR report."""

import re

_HEADER = re.compile(r"^[ \t]*([A-Z][A-Z ()/,-]*):(?=\s|$)", re.MULTILINE)
_IMPRESSION = re.compile(r"IMPRESSIONS?|CONCLUSIONS?|FINDINGS ?(AND|/) ?IMPRESSION")
# Some reports put their findings under the name of the view, such as "CHEST, TWO VIEWS".
_VIEW = re.compile(r"\b(CHEST|PORTABLE|PA|AP|FRONTAL|LATERAL|VIEWS?|UPRIGHT|SUPINE)\b")
_NOT_A_VIEW = re.compile("COMPARISON|EXAM|HISTORY|INDICATION|REASON|TECHNIQUE")


def sections(report: str) -> dict[str, str]:
    """`findings` and `impression`, where they have text, each on one line. The last one wins."""
    _, *parts = _HEADER.split(report)
    found = {}
    for header, text in zip(parts[::2], parts[1::2], strict=True):
        if (name := _name(" ".join(header.split()))) and text.strip():
            found[name] = " ".join(text.split())
    return found


def _name(header: str) -> str | None:
    if _IMPRESSION.fullmatch(header):
        return "impression"
    is_view = _VIEW.search(header) and not _NOT_A_VIEW.search(header)
    return "findings" if header in ("FINDINGS", "FINDING") or is_view else None
