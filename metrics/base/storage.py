"""Digests, and the writing and reading of stored files."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from metrics.base.array_cache import cached_array as cached_array
from metrics.base.atomic import replacing as replacing
from metrics.base.atomic import write_bytes as write_bytes
from metrics.base.errors import InputError, one_line


def digest(*parts: object) -> str:
    """SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of a folder's files other than hidden ones."""
    if not path.is_dir():
        found = path.stat()
        return _remembered(path.resolve(), found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    return digest([(entry.name, content_digest(entry)) for entry in entries if entry.exists()])


@cache
def _remembered(path: Path, *stamp: int) -> str:
    """Weights take seconds to read, and a run's identity is asked for many times."""
    return file_digest(path)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    write_bytes(path, save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {one_line(error)}") from error
