"""JSON in the shapes that tools write, as flat rows of named values."""

import re
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few
from metrics.readers.delimited import NO_NAME, Row, column_key
from metrics.readers.names import IDS, INDEX, role

_WRAPPERS = ("data", "samples", "items", "records", "rows", "examples", "annotations", "studies")
_SPLITS = ("train", "val", "test")
_DEPTH = 8


def flatten(item: Any) -> dict[str, Any]:
    """One row's values. Those inside an object or a chat get names such as "output.text"."""
    found: dict[str, Any] = {}
    if isinstance(item, list) and len(item) > 1 and not _is_records(item):
        return {f"column_{number}": value for number, value in enumerate(item, 1)}
    _flatten(item, NO_NAME, found, 0)
    return found


def _flatten(value: Any, name: str, found: dict[str, Any], depth: int) -> None:
    if isinstance(value, list) and _is_records(value):
        value = _without_thoughts(value, name)
        speakers = [turn.get("role") or turn.get("from") for turn in value]
        if all(isinstance(speaker, str) for speaker in speakers):
            # A speaker's last turn is kept, since earlier ones are examples.
            said = [turn.get("content", turn.get("value")) for turn in value]
            value = dict(zip(speakers, said, strict=True))
        elif len(value) == 1 or "path" in value[0]:  # a study's first image names it
            value = value[0]
    if not isinstance(value, dict) or depth == _DEPTH:
        found[name] = value
        return
    for key, item in value.items():
        inner = f"{name}.{column_key(key)}" if name else column_key(key)
        if isinstance(item, dict | list):
            _flatten(item, inner, found, depth + 1)
        else:
            found[inner] = item


def is_aside(part: dict[str, Any]) -> bool:
    """Whether a part of a message is the model's reasoning, or an image."""
    asides = ("thinking", "redacted_thinking", "reasoning", "image", "image_url")
    return part.get("type") in asides or part.get("thought") is True


def _without_thoughts(parts: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    """A message in parts, as model services write one, with its text in one part."""
    if not (name.endswith(("content", "parts", "output", "assistant", "user"))):
        return parts
    said = [part for part in parts if not is_aside(part)]
    if all(isinstance(part.get("text"), str) for part in said):
        return [{"text": "".join(part["text"] for part in said)}] if said else [{}]
    return said


def json_rows(content: Any, path: Path, split: str, depth: int = 0) -> list[Row]:
    """The rows of a list, of an object keyed by id, of columns, or of an object around those.

    Of an object with a list for each split, as R2Gen's annotations are, `split` is read.
    """
    if isinstance(content, list):
        return [(f"item {n}", flatten(item)) for n, item in enumerate(content, 1)]
    if not isinstance(content, dict):
        raise InputError(f"{path} holds neither a list of reports nor an object keyed by id")
    parts = {key: item for key, item in content.items() if item and isinstance(item, dict | list)}
    if {"columns", "data"} <= parts.keys():  # pandas, with orient="split"
        names = [str(name) for name in parts["columns"]]
        if all(isinstance(row, list) and len(row) == len(names) for row in parts["data"]):
            return json_rows([dict(zip(names, r, strict=True)) for r in parts["data"]], path, split)
    # Ids nearly always have digits, and the names of parts seldom do.
    named = [key for key in parts if not re.search(r"\d", key) and _names_a_part(key)]
    tables = [key for key, item in parts.items() if _is_table(item, key in named)]
    if split in tables and set(tables) <= set(_SPLITS):
        tables = [split]
    elif set(tables) & set(_SPLITS) and split not in tables:
        raise InputError(f"{path} holds {first_few(tables)}, and no {split!r}; see --split")
    elif len(tables) > 1:
        tables = [key for key in tables if _has_sentences(parts[key])] or tables
    if len(tables) > 1:
        raise InputError(f"{path} holds several lists ({first_few(tables)}); save one on its own")
    if tables and depth < _DEPTH:
        return json_rows(parts[tables[0]], path, split, depth + 1)
    if columns := [key for key in named if _has_sentences(parts[key])]:
        return _from_columns(parts, columns, path)
    return [(f"id {key!r}", _keyed(key, item)) for key, item in content.items()]


def _keyed(key: str, item: Any) -> dict[str, Any]:
    is_texts = isinstance(item, list) and not _is_records(item)
    row: dict[str, Any] = {NO_NAME: item} if is_texts else flatten(item)
    if "id" in row:
        row["inner.id"] = row["id"]
    row["id"] = key
    return row


def _from_columns(parts: dict[str, Any], named: list[str], path: Path) -> list[Row]:
    """{"id": [...], "report": [...]}, or the same with objects, which pandas writes by default."""
    first = parts[named[0]]
    if any(len(parts[key]) != len(first) for key in named):
        raise InputError(f"{path}: {first_few(named)} differ in length")
    columns = {k: v for k, v in parts.items() if type(v) is type(first) and len(v) == len(first)}
    if isinstance(first, list):
        return [
            (f"item {n + 1}", flatten({name: values[n] for name, values in columns.items()}))
            for n in range(len(first))
        ]
    key_name = INDEX if set(map(column_key, columns)) & set(IDS) else "id"
    return [
        (
            f"id {key!r}",
            flatten({n: v[key] for n, v in columns.items() if key in v}) | {key_name: key},
        )
        for key in first
    ]


def _names_a_part(key: str) -> bool:
    return key.lower() in (*_WRAPPERS, *_SPLITS) or role(key) is not None


def _is_records(value: Any) -> bool:
    return bool(value) and all(isinstance(item, dict) for item in value)


def _is_table(part: Any, named: bool) -> bool:
    if isinstance(part, dict):
        return named and _is_records(part.values())
    if not _is_records(part) or "role" in part[0] or "from" in part[0]:
        return False
    return named or len(part) > 1


def _has_sentences(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list) and depth < _DEPTH:
        items = list(value.values()) if isinstance(value, dict) else value
        return any(_has_sentences(item, depth + 1) for item in items[:20])
    return isinstance(value, str) and bool(re.search(r"[^\W\d]{2} +[^\W\d]{2}", value))
