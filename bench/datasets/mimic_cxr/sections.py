"""A MIMIC-CXR report's findings and impression, by MIT-LCP's rules, and its indication."""

import re
from difflib import get_close_matches
from functools import cache

_HEADER = re.compile(r"^[ \t]*([A-Z][A-Z ()/,-]*):(?=\s|$)", re.MULTILINE)
_WORDS = {"IMPRESSION": "impression", "CONCLUSION": "impression", "FINDINGS": "findings"}
_ONE_SLIP = 0.87  # takes FINIDNGS and IMPRESSOIN, and not COMPRESSION
# Some reports put their findings under the name of the view, such as "CHEST, TWO VIEWS".
_VIEW = re.compile(
    r"CHEST|PORTABLE|RIBS|BONE WINDOW|(PA|AP|FRONTAL|LATERAL|ONE) VIEW|TWO VIEWS"
    r"|FRONTAL (AND|(SEMI-)?UPRIGHT)|PA AND LAT|AP AND LATERAL|LATERAL AND (PA|AP)"
)
_NOT_A_VIEW = re.compile("HISTORY|COMPARISON|ADDENDUM")
_REASON = re.compile(r"INDICATION|HISTORY|REASON|CLINICAL (INFORMATION|STATEMENT)")
_END_OF_REASON = re.compile(r"\n\s*\n|\b(comparisons?|technique)\s*:", re.IGNORECASE)


def sections(report: str) -> dict[str, str]:
    """`findings` and `impression`, where they have text, each on one line. The last one wins."""
    _, *parts = _HEADER.split(report)
    blocks: list[tuple[str | None, list[str]]] = []
    above = ""
    for header, text in zip(parts[::2], parts[1::2], strict=True):
        header = " ".join(header.split())
        # A header directly below a bare one, as in "FINDINGS:\n LUNGS: Clear.", is its text.
        is_nested = above.isspace() and above.count("\n") == 1
        if is_nested and _stated_name(header) in (None, blocks[-1][0]):
            blocks[-1][1].append(f"{header}: {text}")
        else:
            blocks.append((_name(header), [text]))
        above = text
    joined = [(name, " ".join(" ".join(texts).split())) for name, texts in blocks if name]
    return {name: text for name, text in joined if text}


def indication(report: str) -> str:
    """The first paragraph of each indication and history that stands above the findings.

    Many reports go on to their findings with no header, and a wet read or an addendum, which
    stands above "FINAL REPORT", was written after the images were seen.
    """
    _, *parts = _HEADER.split(report.rpartition("FINAL REPORT")[2])
    headers = [" ".join(header.split()) for header in parts[::2]]
    has_findings = "findings" in map(_stated_name, headers)
    reasons = []
    for header, text in zip(headers, parts[1::2], strict=True):
        if _stated_name(header) or "ADDENDUM" in header:
            break
        if _is_reason(header):
            # Below a bare header and an empty line, the text may be findings that have no header.
            paragraph = _END_OF_REASON.split(text.lstrip() if has_findings else text, 1)[0]
            reasons.append(" ".join(paragraph.split()))
    return " ".join(filter(None, dict.fromkeys(reasons)))


@cache
def _is_reason(header: str) -> bool:
    return bool(_REASON.search(header) or get_close_matches(header, ["INDICATION"], 1, _ONE_SLIP))


@cache
def _stated_name(header: str) -> str | None:
    """The section that a header names outright, perhaps among other words or misspelt."""
    for word in ("IMPRESSION", "FINDINGS"):
        if word in header:
            return _WORDS[word]
    return next((_WORDS[word] for word in get_close_matches(header, _WORDS, 1, _ONE_SLIP)), None)


@cache
def _name(header: str) -> str | None:
    is_view = _VIEW.search(header) and not _NOT_A_VIEW.search(header)
    return _stated_name(header) or ("findings" if is_view else None)
