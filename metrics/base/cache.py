"""Where files that can be built again are kept."""

import logging
import os
import zlib
from pathlib import Path

from metrics.base.storage import write_bytes

_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """`BENCH_CACHE`, or else cxr-report-bench in the user's cache folder. It may not exist yet."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BENCH_CACHE") or base / "cxr-report-bench")


def read_cached(path: Path) -> bytes | None:
    """What `write_cached` stored, or None if the file is absent or damaged. Damage is logged."""
    try:
        with path.open("rb") as file:
            checksum, content = file.read(4), file.read()
    except OSError:
        return None
    if checksum != _checksum(content):
        _log.warning("%s is damaged, so it is being built again", path)
        return None
    return content


def write_cached(path: Path, content: bytes) -> None:
    """Store `content` behind a checksum. A cache only saves time, so a failure is only logged."""
    try:
        write_bytes(path, _checksum(content) + content)
    except OSError as error:
        _log.warning(
            "cannot write %s (%s); set BENCH_CACHE to a folder with room", path, error.strerror
        )


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)  # from 1, so that four zero bytes do not pass
