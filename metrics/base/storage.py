"""Digests, and the writing and reading of stored files, which are either whole or absent."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from metrics.base.errors import InputError, one_line

T = TypeVar("T")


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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{token_hex(4)}.partial")  # one for each writer
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or partial) == str(partial):
            error.filename = str(path)  # a failed write names no file, and the user knows this one
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def convert(content: Any, kind: type[T], fault: str) -> T:
    """`content` as a `kind`. Otherwise the error is `fault`, with what is wrong and where."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{fault}: {one_line(error)}") from error


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    write_bytes(path, save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {one_line(error)}") from error
