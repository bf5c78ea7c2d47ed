"""The findings and impression of a MIMIC-CXR report, by the rules of MIT-LCP's parser."""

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
