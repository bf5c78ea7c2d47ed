"""Ordinary prose from tokenised reports, for the metrics that read a report as it is written."""

import re
from collections.abc import Iterable

# XXXX is what IU-Xray has in place of a name or date; T12 and L1 are vertebrae.
_CAPITALS = re.compile(
    r"\b(x{4,}|pa|ap|ct|cta|mri|copd|chf|cabg|svc|ivc|picc|ij|ng|et|ett|aicd|icd|tb|[ctl]\d\d?)\b"
)
_SENTENCE_START = re.compile(r"(^|[.?!] )([a-z])")


def restore_prose(report: str) -> str:
    """`the lungs are clear .` as `The lungs are clear.`

    Sentences and common abbreviations get capitals, punctuation joins the word before it, and
    `<unk>` is dropped. A report that has a capital letter is prose already, and stays as it is.
    Commas and decimal points that tokenising deleted cannot be brought back.
    """
    if report != report.lower():
        return report
    text = " ".join(report.replace("<unk>", " ").split())
    text = re.sub(r"(?:^| )\.(?: \.)*(?= |$)", ".", text)
    text = re.sub(r" ([,;:?!])(?= |$)", r"\1", text).removeprefix(". ")
    text = _CAPITALS.sub(lambda found: found[0].upper(), text)
    return _SENTENCE_START.sub(lambda found: found[1] + found[2].upper(), text)


class Tokenised(list[str]):
    """One system's reports, marked so that `Pairs.prose` restores them. The mark travels with the
    list because it is a fact about the system: one comparison may hold both kinds."""


def as_prose(reports: Iterable[str]) -> list[str]:
    """Restored if they are marked as `Tokenised`, and otherwise as they are."""
    return list(map(restore_prose, reports) if isinstance(reports, Tokenised) else reports)


def single_spaced(report: str) -> str:
    """With runs of spaces collapsed, as ReXrank's scripts have it, and one kind of line end."""
    return re.sub(" +", " ", report.replace("\r\n", "\n")).strip()
