"""The sections of MIMIC-CXR's reports. Each report is read again only when its file changes."""

import os
import re
import time
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from bench.datasets import context
from bench.datasets.context import safe_indication
from bench.datasets.files import locate
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_text
from metrics.base.progress import Progress
from metrics.base.storage import digest, file_digest
from metrics.base.store import Store

ARCHIVE = "mimic-cxr-reports.zip"

# A file that is written twice within one tick of its file system's clock keeps its times. So a
# report is cached only once it has been left alone for longer than the coarsest tick, FAT's.
_SETTLED_NS = 3_000_000_000
_UNSETTLED = ""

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


class Report(NamedTuple):
    stamp: str
    """What its file was like just before it was read."""
    findings: str
    impression: str
    indication: str


def find_reports(root: Path, beside: Path) -> Path | None:
    """The release's archive, or the folder that has the reports under `files/`."""
    if next(beside.glob("files/p*/p*/s*.txt"), None):
        return beside
    return locate(root, ARCHIVE, ARCHIVE.removesuffix(".zip"))


def read_reports(source: Path, names: Collection[str]) -> dict[str, Report]:
    """At least those with these paths in the release, from a folder or from the archive."""
    file = cache_folder() / "reports" / f"{digest(str(source.resolve()), _parser())[:32]}.sqlite"
    stored = (store := Store(file)).get("reports")
    reports = msgspec.msgpack.decode(stored, type=dict[str, Report]) if stored else {}
    del stored
    stamp_of = _stamper(source)
    stale = {}
    for name in names:
        stamp, known = stamp_of(name), reports.get(name)
        if stamp == _UNSETTLED or known is None or known.stamp != stamp:
            stale[name] = stamp
    if not stale:
        return reports
    progress = Progress()
    with _opened(source) as read:
        for done, (name, stamp) in enumerate(stale.items(), 1):
            reports[name] = _parsed(stamp, read(name))
            if len(stale) > 1000 and (done % 1000 == 0 or done == len(stale)):
                progress("reading reports", done, len(stale))
    store.put("reports", msgspec.msgpack.encode(reports))
    return reports


def _parser() -> list[str]:
    """By its code, so that no change of the rules can meet text that the old ones gave."""
    return [file_digest(Path(str(f))) for f in (__file__, context.__file__)]


def _parsed(stamp: str, text: str) -> Report:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = sections(text)
    findings, impression = found.get("findings", ""), found.get("impression", "")
    reason = safe_indication(indication(text), findings, impression)
    return Report(stamp, findings, impression, reason)


def _stamper(source: Path) -> Callable[[str], str]:
    if not source.is_dir():
        whole = file_digest(source)[:32]
        return lambda name: whole
    base, settled = f"{source}/", time.time_ns() - _SETTLED_NS

    def stamp(name: str) -> str:
        try:
            found = os.stat(base + name)  # noqa: PTH116 (a fifth of pathlib's time)
        except (OSError, ValueError):
            return _UNSETTLED  # and reading it names the fault
        if max(found.st_mtime_ns, found.st_ctime_ns) > settled:
            return _UNSETTLED
        return f"{found.st_size:x} {found.st_mtime_ns:x} {found.st_ctime_ns:x}"

    return stamp


@contextmanager
def _opened(source: Path) -> Iterator[Callable[[str], str]]:
    if source.is_dir():
        yield lambda name: read_text(source / name)
        return
    try:
        with zipfile.ZipFile(source) as archive:
            yield lambda name: archive.read(name).decode()
    except (zipfile.BadZipFile, zlib.error, KeyError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the reports in {source}: {one_line(error)}") from error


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
