"""Signatures: `key:value` parts, divided by bars, that say how a score was made."""

import hashlib
from collections.abc import Iterable


def fingerprint(ids: Iterable[str]) -> str:
    """SHA-256 of the sorted ids, joined by newlines."""
    return hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()


def text_fingerprint(ids: Iterable[str], reports: Iterable[str]) -> str:
    """Of reports by id. Line breaks count, but not how they are written, nor other spacing."""

    def spaced(report: str) -> str:
        if report.isprintable() and "  " not in report:  # most reports, and far quicker
            return report.strip()
        lines = (" ".join(line.split()) for line in report.splitlines())
        return "\t".join(lines).strip()

    return fingerprint(f"{i}\t{spaced(text)}" for i, text in zip(ids, reports, strict=True))[:12]


def parts(signature: str) -> dict[str, str]:
    return {key: value for key, _, value in (p.partition(":") for p in signature.split("|"))}
