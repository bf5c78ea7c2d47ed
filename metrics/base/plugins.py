"""Users' classes: from `FILE.py:CLASS`, from an installed package's entry point, or as given."""

import importlib.util
import inspect
import re
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from metrics.base.errors import InputError, one_line, unknown
from metrics.base.source import class_digest, imported_files, source_digest
from metrics.base.storage import digest, file_digest

_imported: dict[Path, str] = {}
"""The digest that each of the plug-ins' files had when it was last imported."""


@dataclass(frozen=True)
class PlugIn:
    name: str
    cls: Any
    code: str
    """A digest of its source, so that edited code never reuses an old result."""


def installed(group: str) -> dict[str, str]:
    """The names that packages have registered in an entry point group, with their import paths."""
    return {point.name: point.value for point in entry_points(group=group)}


def split_options(spec: str) -> tuple[str, str]:
    """`NAME:OPTIONS` or `FILE.py:CLASS:OPTIONS` as its two parts; the options may be empty."""
    # A name has two characters or more, which tells it from a Windows drive.
    found = re.fullmatch(r"([\w-]{2,}|.*?\.py:[^:]*):(.*)", spec, re.DOTALL)
    return (found[1], found[2]) if found else (spec, "")


def is_file_spec(spec: str) -> bool:
    """Whether it names a Python file, with or without a class and options."""
    target = split_options(spec)[0]
    return target.endswith(".py") or target.rpartition(":")[0].endswith(".py")


def load_class(spec: str, kind: str, group: str) -> PlugIn:
    """The class at `FILE.py:CLASS`, or registered in `group`. `kind` is a word for messages."""
    if spec.endswith(".py"):
        raise InputError(f"name the class too, as in {spec}:My{kind.title()}")
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") and spec not in installed(group):
        raise unknown(kind, spec, installed(group))
    try:
        if file.endswith(".py"):
            cls = _from_module(_import_file(Path(file).expanduser()), name)
        else:
            name, cls = spec, resolve_name(installed(group)[spec])
    except InputError:
        raise
    except Exception as error:  # whatever the plug-in's own code raises
        raise InputError(
            f"cannot import {spec}: {type(error).__name__}: {one_line(error)}"
        ) from error
    if not inspect.isclass(cls):
        raise InputError(f"{spec} is not a class")
    return PlugIn(name, cls, source_digest(Path(inspect.getfile(cls))))


def from_class(cls: type) -> PlugIn:
    """A class that is in memory already. Its file, if it has one, may have been edited since."""
    return PlugIn(cls.__name__, cls, class_digest(cls))


def _from_module(module: ModuleType, name: str) -> object:
    if not hasattr(module, name):
        classes = inspect.getmembers(module, inspect.isclass)
        own = [key for key, value in classes if value.__module__ == module.__name__]
        raise unknown("class", name, own)
    return getattr(module, name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    name = f"bench_plug_in_{digest(str(path.resolve()), source_digest(path))[:12]}"
    if name not in sys.modules:
        _forget_edited_imports(path)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        # Last, so that the file can import its neighbours and they can shadow nothing.
        sys.path.append(str(path.resolve().parent))
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _forget_edited_imports(path: Path) -> None:
    """In a long-lived process, old code would otherwise run under the new code's digest."""
    now = {file: file_digest(file) for file in imported_files(path)}
    if any(_imported.get(file, code) != code for file, code in now.items()):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and Path(file).resolve() in now:
                del sys.modules[name]
    _imported.update(now)
