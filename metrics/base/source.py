"""Digests of users' code, which change whenever what it computes might."""

import ast
import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import Field
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from metrics.base.storage import digest, file_digest

_OURS = ("bench", "leaderboards", "methods", "metrics")
"""Their results have version numbers, so that a new release does not retrain every plug-in."""
_READS = ("LOAD_GLOBAL", "LOAD_NAME")  # the second is how the body of a nested class reads one


def source_digest(path: Path) -> str:
    """Of a file and the user's own files that it imports; for a lone file, its own digest."""
    others = sorted(map(file_digest, imported_files(path)))
    return digest(file_digest(path), others) if others else file_digest(path)


def imported_files(path: Path) -> set[Path]:
    """What a file imports, at any depth, from its own package or from outside the libraries.

    They are read from the source, so an import inside a function counts before it has run.
    """
    path = path.resolve()
    top = path
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    folders = [path.parent, top.parent, *(Path(entry).resolve() for entry in sys.path)]
    roots = [folder for folder in dict.fromkeys(folders) if not _is_library(folder)]
    found, waiting = {path}, [path]
    while waiting:
        file = waiting.pop()
        for level, parts in _imports(file):
            if level:
                places = list(file.parents[level - 1 : level])
            elif parts[0] in _OURS or parts[0] in sys.stdlib_module_names:
                continue
            else:
                places = [top.parent] if parts[0] == top.name else roots
            new = {each for place in places for each in _module_files(place, parts)} - found
            found |= new
            waiting += new
    return found - {path}


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Each import's number of leading dots, and its dotted name, which may end in an attribute."""
    with suppress(SyntaxError, ValueError):  # importing the file will say what is wrong with it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = node.module.split(".") if node.module else []
                yield from ((node.level, [*module, alias.name]) for alias in node.names)


def _module_files(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        folder = folder / part
        candidates = (folder.with_name(f"{part}.py"), folder / "__init__.py")
        yield from (file.resolve() for file in candidates if file.is_file())


def _is_library(path: Path) -> bool:
    places = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(Path(place).resolve()) for place in places)


def class_digest(value: object) -> str:
    """Of a class or object as it is in memory, with the user's own functions, classes and plain
    values that it refers to. Line numbers do not count, so running a cell again changes nothing."""
    return digest(_describe(value, set()))


def _describe(value: Any, seen: set[int]) -> Any:
    if value is None or isinstance(value, bool | int | float | str | bytes | Path):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, seen)) for item in value)
    if isinstance(value, staticmethod | classmethod):
        return _describe(value.__func__, seen)
    if isinstance(value, property | cached_property):
        return _describe(value.fget if isinstance(value, property) else value.func, seen)
    if isinstance(value, Field):
        return _describe((value.name, value.default), seen)
    if isinstance(value, CodeType):
        return value.co_code.hex(), value.co_names, _describe(value.co_consts, seen)
    if isinstance(value, ModuleType):
        return source_digest(Path(str(value.__file__))) if _is_users(value) else value.__name__
    if isinstance(value, tuple):
        return [_describe(item, seen) for item in value]
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if id(value) in seen:
        return name
    if isinstance(value, list | dict):
        items = value.items() if isinstance(value, dict) else value
        return _describe(tuple(items), seen | {id(value)})
    kind = value if isinstance(value, type | FunctionType) else type(value)
    if not _is_users(sys.modules.get(kind.__module__)):
        return _describe(inspect.unwrap(value), seen) if hasattr(value, "__wrapped__") else name
    seen.add(id(value))
    return name, _describe(_parts(value), seen)


def _parts(value: Any) -> tuple[Any, ...]:
    """What one of the user's own functions, classes or objects is made of."""
    if isinstance(value, FunctionType):
        used = _globals(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, used, cells
    members = dict(getattr(value, "__dict__", {}))
    for name in ("__doc__", "__module__", "__firstlineno__", "__slotnames__"):
        members.pop(name, None)
    return value.__bases__ if isinstance(value, type) else type(value), members


def _globals(function: FunctionType) -> dict[str, Any]:
    """Each name in a function, with its value if it is read as a global. `task.seed` is not."""
    names, read, waiting = set[str](), set[str](), [function.__code__]
    while waiting:
        code = waiting.pop()
        names.update(code.co_names)
        read.update(step.argval for step in dis.get_instructions(code) if step.opname in _READS)
        waiting += [item for item in code.co_consts if isinstance(item, CodeType)]
    return {n: function.__globals__.get(n) if n in read else None for n in sorted(names)}


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
    if package in _OURS or package in sys.stdlib_module_names or file is None:
        return False
    return not _is_library(Path(file).resolve())
