"""The papers' report cleaning, reproduced exactly, damage included ("1.5 cm" becomes "15 cm")."""

import re
from collections.abc import Sequence

UNKNOWN = "<unk>"

_QUOTES = "\"/\\'"
_PUNCTUATION = ".,?;*!%^&_+():<=>@[]{}"
_DROP_QUOTES = str.maketrans("", "", _QUOTES)
_DROP_PUNCTUATION = str.maketrans("", "", _PUNCTUATION)
_IU_PASSES = [("..", ".")] * 3
_MIMIC_PASSES = [("\n", " ")] + [("__", "_")] * 7 + [("  ", " ")] * 6 + [("..", ".")] * 8
_LIST_PASSES = [("1. ", "")] + [(f"{lead} {d}. ", ". ") for lead in (".", "") for d in "2345"]
_NOT_TOKENISED = re.compile(f"[{re.escape(_QUOTES + _PUNCTUATION.lstrip('.'))}]")


def clean_r2gen(report: str, iu: bool) -> str:
    """R2Gen's tokens, joined by single spaces; `iu` picks its IU-Xray rules over its MIMIC ones."""
    for old, new in (_IU_PASSES if iu else _MIMIC_PASSES) + _LIST_PASSES:
        report = report.replace(old, new)
    # A NUL stands for each sentence break while the other full stops are deleted.
    text = report.replace("\0", " ").strip().lower().replace(". ", " \0 ")
    text = text.translate(_DROP_QUOTES).translate(_DROP_PUNCTUATION).replace("\0", ".")
    return " ".join([*text.split(), "."])


def clean_dcl(report: str) -> str:
    """The cleaning in DCL's released code: no full stops, commas attached, 90 words at most."""
    text = re.sub(r'[.!"()*#:;~]', " ", report.lower())
    text = re.sub(r"\s{2,}", " ", text).rstrip("\n").strip(" ")
    return " ".join(text.split(" ")[:90])


def tokenise_r2gen(reports: Sequence[str], iu: bool) -> list[str]:
    """Clean what is raw, and leave alone what is in R2Gen's tokenised form already.

    A report with a free-standing full stop or an `<unk>` shows its form by itself. One with
    neither, such as a generation cut short, counts as tokenised if the whole list is.
    """
    distinct = dict.fromkeys(reports)
    texts = [" ".join(report.split()) for report in distinct]
    forms = [_form(text) for text in texts]
    whole = "raw" not in forms and "tokenised" in forms
    cleaned = {
        report: text if whole or form == "tokenised" or not text else clean_r2gen(text, iu)
        for report, text, form in zip(distinct, texts, forms, strict=True)
    }
    return [cleaned[report] for report in reports]


def _form(text: str) -> str:
    if text != text.lower():
        return "raw"
    padded = f" {text} "
    # Twice, since neighbouring full stops share a space.
    rest = padded.replace(UNKNOWN, "").replace(" . ", " ").replace(" . ", " ")
    if "." in rest or _NOT_TOKENISED.search(rest):
        return "raw"
    return "either" if rest == padded else "tokenised"
