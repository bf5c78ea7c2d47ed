"""Methods by name. Nothing is imported until it is asked for."""

import importlib.util
import inspect
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

from methods.interface import Method
from metrics.base.errors import InputError, one_line, unknown
from metrics.base.storage import digest, file_digest

ENTRY_POINTS = "bench.methods"

_BUILT_IN = {
    "dcl": ("dcl.method:DCL", "dynamic knowledge graph with contrastive learning"),
    "dcl_base": ("dcl.method:DCLBase", "dcl without its graph and auxiliary losses"),
    "kb_align": ("kb_align.method:KBAlign", "learned knowledge base with alignment (M2KT)"),
    "kb_base": ("kb_align.method:KBBase", "kb_align's CNN and Transformer alone"),
    "r2gen": ("r2gen:R2Gen", "memory-driven Transformer"),
    "constant": ("baselines:Constant", "one frequent training report for every study"),
    "random": ("baselines:Random", "a random training report"),
    "nearest": ("retrieval.nearest:Nearest", "the report of the most similar training study"),
    "consensus": ("retrieval.consensus:Consensus", "the training report of least expected risk"),
    "guided": ("retrieval.guided:Guided", "consensus, edited to state predicted findings"),
}


@dataclass(frozen=True)
class Entry:
    name: str
    spec: str
    """What the user would type."""
    cls: type[Method]
    code: str | None = None
    """For a plug-in, a digest of its source file: edited code must not reuse an old result."""


def available() -> dict[str, tuple[str, str]]:
    """Each name's class and description. A package cannot take a built-in's name."""
    plug_ins = {
        point.name: (point.value, f"plug-in, {point.value}")
        for point in entry_points(group=ENTRY_POINTS)
        if point.name not in _BUILT_IN
    }
    return _BUILT_IN | plug_ins


def find(spec: str) -> Entry:
    """A registered name, or `path/to/file.py:ClassName`."""
    if spec in _BUILT_IN:
        return Entry(spec, spec, resolve_name(f"methods.models.{_BUILT_IN[spec][0]}"))
    file, _, name = spec.rpartition(":")
    if spec.endswith(".py"):
        raise InputError(f"name the class too, as in {spec}:MyMethod")
    if not file.endswith(".py") and spec not in available():
        raise unknown("method", spec, available())
    try:
        if file.endswith(".py"):
            cls = _from_module(_import_file(Path(file).expanduser()), name)
        else:
            name, cls = spec, resolve_name(available()[spec][0])
    except InputError:
        raise
    except Exception as error:  # whatever the plug-in's own code raises
        raise InputError(
            f"cannot import {spec}: {type(error).__name__}: {one_line(error)}"
        ) from error
    if not (inspect.isclass(cls) and issubclass(cls, Method)):
        raise InputError(f"{spec} is not a subclass of methods.Method")
    if name in _BUILT_IN:
        raise InputError(f"{spec} has the name of a built-in method; rename the class")
    if cls.__abstractmethods__:
        raise InputError(f"{spec} lacks {', '.join(sorted(cls.__abstractmethods__))}")
    return Entry(name, spec, cls, file_digest(Path(inspect.getfile(cls))))


def _from_module(module: ModuleType, name: str) -> object:
    if not hasattr(module, name):
        classes = inspect.getmembers(module, inspect.isclass)
        own = [key for key, value in classes if value.__module__ == module.__name__]
        raise unknown("class", name, own)
    return getattr(module, name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    name = f"bench_plug_in_{digest(str(path.resolve()), file_digest(path))[:12]}"
    if name not in sys.modules:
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
