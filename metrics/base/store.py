"""Results that can be computed again, in SQLite files. Keys are stored only as digests."""

import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from metrics.base.cache import cache_folder
from metrics.base.progress import Progress
from metrics.base.storage import digest

_log = logging.getLogger(__name__)
Key = TypeVar("Key", str, tuple[str, str])
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REBUILT = "%s is damaged, so it is being built again"


class Store:
    """Bytes under keys that JSON can hold. It only saves time, so a damaged value counts as absent,
    and any other failure is logged and the work goes on without it."""

    def __init__(self, path: Path, is_usable: bool = True) -> None:
        self.path, self.is_usable = path, is_usable

    def get(self, key: str) -> bytes | None:
        return self.read([key]).get(key)

    def put(self, key: str, value: bytes) -> None:
        self.write({key: value})

    def read(self, keys: Iterable[Key]) -> dict[Key, bytes]:
        """The values of those keys that have one."""
        found, damaged = {}, False
        if self.is_usable and self.path.exists():
            with self._failures(), self._open() as database:
                for key in keys:
                    query, name = "SELECT value, checksum FROM results WHERE name = ?", _name(key)
                    for value, checksum in database.execute(query, (name,)):
                        if isinstance(value, bytes) and checksum == _checksum(name, value):
                            found[key] = value
                        else:
                            damaged = True
        if damaged:
            _log.warning(_REBUILT, self.path)
        return found

    def write(self, values: Mapping[Key, bytes]) -> None:
        if self.is_usable:
            named = ((_name(key), value) for key, value in values.items())
            rows = [(name, value, _checksum(name, value)) for name, value in named]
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
                _log.warning(_REBUILT, self.path)
                with suppress(OSError):
                    self.path.unlink()
            else:
                _log.warning("cannot use %s (%s); set BENCH_CACHE elsewhere", self.path, error)
                self.is_usable = False


def _name(key: object) -> bytes:
    return bytes.fromhex(digest(key))[:16]


def _checksum(name: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(name))


def cached(
    title: str,
    signature: str,
    keys: Sequence[Key],
    compute: Callable[[list[Key]], Sequence[bytes]],
    chunk: int,
    keep: bool = True,
) -> Iterator[bytes]:
    """A metric's result for each key, in order. `compute` gets the distinct keys of a chunk that
    the store lacks, so memory stays flat and an interrupted command loses one chunk. Without
    `keep`, the disk is left alone and no progress is shown."""
    store = Store(cache_folder() / "metrics" / f"{digest(signature)[:24]}.sqlite", keep)
    progress = Progress()
    for start in range(0, len(keys), chunk):
        part = keys[start : start + chunk]
        distinct = dict.fromkeys(part)
        known = store.read(distinct)
        if new := [key for key in distinct if key not in known]:
            if keep:
                progress(title, start, len(keys))
            fresh = dict(zip(new, compute(new), strict=True))
            store.write(fresh)
            known |= fresh
        if progress.task:
            progress(title, start + len(part), len(keys))
        yield from (known[key] for key in part)
