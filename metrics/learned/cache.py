"""Results on disk by the texts that they were computed from. Keys are digests, not the texts."""

import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from metrics.base.cache import cache_folder
from metrics.base.progress import Progress
from metrics.base.storage import digest

_log = logging.getLogger(__name__)
Key = TypeVar("Key", str, tuple[str, str])
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cached(
    title: str,
    signature: str,
    keys: Sequence[Key],
    compute: Callable[[list[Key]], Sequence[bytes]],
    chunk: int,
    keep: bool = True,
) -> Iterator[bytes]:
    """Each key's result, in order. `compute` gets the distinct keys of a chunk that the cache
    lacks, so memory stays flat and an interrupted command loses one chunk. Without `keep`, the
    disk is left alone and no progress is shown."""
    table, progress = _Table(signature, keep), Progress()
    for start in range(0, len(keys), chunk):
        part = keys[start : start + chunk]
        names = {key: bytes.fromhex(digest(key))[:16] for key in part}
        known = table.read(list(names.values()))
        if new := [key for key, name in names.items() if name not in known]:
            if keep:
                progress(title, start, len(keys))
            fresh = dict(zip((names[key] for key in new), compute(new), strict=True))
            table.write(fresh)
            known |= fresh
        if progress.task:
            progress(title, start + len(part), len(keys))
        yield from (known[names[key]] for key in part)


class _Table:
    """A cache only saves time, so a failure is logged and the work goes on without it."""

    def __init__(self, signature: str, is_usable: bool) -> None:
        self.path = cache_folder() / "metrics" / f"{digest(signature)[:24]}.sqlite"
        self.is_usable = is_usable

    def read(self, names: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        if self.is_usable and self.path.exists():
            with self._failures(), self._open() as database:
                for name in names:
                    query = "SELECT value, checksum FROM results WHERE name = ?"
                    value, checksum = database.execute(query, (name,)).fetchone() or (None, None)
                    if isinstance(value, bytes) and checksum == zlib.crc32(name + value):
                        found[name] = value
        return found

    def write(self, values: Mapping[bytes, bytes]) -> None:
        if self.is_usable:
            rows = [(name, value, zlib.crc32(name + value)) for name, value in values.items()]
            with self._failures(), self._open() as database, database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=30)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (name BLOB PRIMARY KEY, value, checksum)"
            )
            yield database

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                _log.warning("%s is damaged, so it is being built again", self.path)
                with suppress(OSError):
                    self.path.unlink()
            else:
                _log.warning("cannot use %s (%s); set BENCH_CACHE elsewhere", self.path, error)
                self.is_usable = False
