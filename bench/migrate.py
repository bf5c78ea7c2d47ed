"""Opening stored files. This is the only code that knows format 1."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from leaderboards.record import FORMAT_VERSION, Record
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.base.storage import digest
from metrics.base.typed import convert
from metrics.core.scores import Column
from metrics.registry import default_columns

T = TypeVar("T")
Json = dict[str, Any]


def read(path: Path, kind: type[T], fault: str = "is damaged") -> T:
    """A stored JSON file of any format, as today's `kind`. Nothing is written."""
    return convert(_current(path, kind.__name__, fault), kind, f"{path} {fault}")


def read_record(path: Path) -> Record:
    return read(path, Record, "is a damaged result record")


def _current(path: Path, kind: str, fault: str = "is damaged") -> Json:
    content = read_json(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} is not one of ours: it has no format_version")
    version = content.get("format_version", 1 if kind == "RunState" else None)
    if not isinstance(version, int):
        raise InputError(f"{path} is not one of ours: it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than this release's {FORMAT_VERSION}")
    if version == FORMAT_VERSION:
        return content
    try:
        step = _STEPS.get(kind)
        return (step(content, path) if step else content) | {"format_version": FORMAT_VERSION}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} {fault}: {one_line(error)}") from error


def _record(old: Json, path: Path) -> Json:
    new = {key: value for key, value in old.items() if key != "first_labeler"}
    stored = old.get("outputs", {})
    new["outputs"] = {name: stored.get(name) or _output(name) for name in old["metrics"]}
    if old.get("preset") and old.get("inputs") is None:
        new["inputs"] = ["pixels"]
    if fault := _fault(old):
        new["experiment"] = digest(old["experiment"], "outdated")[:10]
        new["overrides"] = old.get("overrides", {}) | fault
    new["details"] = {k: v for k, v in old.get("details", {}).items() if k != "negatives"}
    return new


def _output(name: str) -> Json:
    """The earliest records name no outputs, and every metric was then at version 1."""
    if usual := default_columns().get(name):
        return asdict(usual) | {"signature": f"metric:{usual.metric}|version:1"}
    return asdict(Column(name, True, False, ""))


def _fault(run: Json) -> Json:
    """What a later correction changed about a run, though its identity cannot show it."""
    settings = run.get("config", {})
    # Under torchrun each rank took its own studies as negatives, and one study left it none.
    has_negatives = any(settings.get(key) for key in ("irc", "irm", "textual_weight", "kb_size"))
    is_parallel = run.get("hardware", {}).get("processes", 1) != 1
    if has_negatives and is_parallel and "negatives" not in (run.get("details") or {}):
        return {"negatives": "one rank"}
    return {}


def _source(old: Json, path: Path) -> Json:
    absent = {"dataset_options": {}, "synthetic": False, "data": None, "split": "test"}
    return absent | {"unsplit_is_test": False, "folds": None, "fold": None} | old


def _config(old: Json, path: Path) -> Json:
    absent = {"code": None, "seed": 0, "preset": None, "image_side": 256, "image_version": 1}
    absent |= {"test_images": None, "inputs": ["pixels"], "labeler": "builtin-1"}
    return absent | _source(old, path)


def _state(old: Json, path: Path) -> Json:
    return old | {"trained": old.get("trained", False) or old.get("details") is not None}


_STEPS: dict[str, Callable[[Json, Path], Json]] = {
    "Record": _record,
    "DataSource": _source,
    "RunConfig": _config,
    "RunState": _state,
}
"""By the name of the dataclass, since most are defined above this module."""
