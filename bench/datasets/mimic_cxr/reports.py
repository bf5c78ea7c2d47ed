"""The sections of MIMIC-CXR's reports. Each report is read again only when its file changes."""

import os
import time
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from bench.datasets import indications
from bench.datasets.mimic_cxr import sections
from bench.datasets.search import locate
from bench.progress import Progress
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_text
from metrics.base.storage import digest, file_digest
from metrics.base.store import Store

ARCHIVE = "mimic-cxr-reports.zip"

# A file that is written twice within one tick of its file system's clock keeps its times. So a
# report is cached only once it has been left alone for longer than the coarsest tick, FAT's.
_SETTLED_NS = 3_000_000_000
_UNSETTLED = ""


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
    return [file_digest(Path(str(f))) for f in (__file__, sections.__file__, indications.__file__)]


def _parsed(stamp: str, text: str) -> Report:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = sections.sections(text)
    findings, impression = found.get("findings", ""), found.get("impression", "")
    indication = indications.safe_indication(sections.indication(text), findings, impression)
    return Report(stamp, findings, impression, indication)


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
