"""Users' files as text, JSON or TOML, with one-line errors."""

import gzip
import json
import tomllib
import zlib
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few, repeated

MAX_CHARACTERS = 20_000
"""The longest report that is read or scored."""


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark; gzipped if named so. Line ends are left alone."""
    try:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except MemoryError:
        raise InputError(f"{path} is too large for the memory that is free") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, as UTF-16 files do; save it as UTF-8")
    return text


def matching_files(path: Path) -> list[Path]:
    """The file, or all that a name with * in it stands for."""
    path = path.expanduser()
    if "*" not in path.name:
        return [path]
    if not (found := sorted(path.parent.glob(path.name))):
        raise InputError(f"no file matches {path}")
    return found


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """A repeated key is an error, since the usual parser would silently keep the last."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = repeated(key for key, _ in pairs)
            raise InputError(f"{path} has {len(keys)} repeated ids or keys: {first_few(keys)}")
        return found

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        line = error.lineno + first_line - 1
        raise InputError(f"{path}, line {line}: not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read") from error
