"""Writes docs/api.md from the public names' docstrings: `python -m scripts.api_reference`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs" / "api.md"
MODULES = ("bench", "bench.datasets", "metrics", "methods", "methods.toolkit")

_INTRODUCTION = """# API reference

This page describes each public name. [From Python](python.md) and
[Extending the harness](extending.md) show them in use. It is made from the docstrings by
`python -m scripts.api_reference`."""
_ARGUMENT = re.compile(r"^([a-z_]+(?:, [a-z_]+)*): ", re.MULTILINE)
_INTERNAL = {
    "bench.datasets": {"load_dataset"},
    "DCL": {"network"},
    "DCLNetwork": {
        *("__init__", "training_triplets", "training_studies"),
        *("online", "encode_images", "graph_for", "knowledge"),
    },
    "KBAlignNetwork": {"__init__", "encode_images", "memory"},
    "Dataset": {"places", "tokenised", "studies", "scorer"},
    "DatasetReader": {"__init__", "refuse_options"},
    "NeuralMethod": {"similarity", "conventions", "frozen", "findings", "set_up"},
    "Record": {"origin", "columns", "row_key", "distinct_by_model", "outputs"},
    "Results": {"__init__"},
    "Run": {"__init__"},
    "RunsFailed": {"__init__"},
    "Scorer": {"statistics", "slices"},
    "Source": {"annotation_file", "annotation"},
}
"""Members that only the harness uses. To list one would be to promise that it stays."""


def reference() -> str:
    parts, homes = [_INTRODUCTION], dict[int, str]()
    for module in MODULES:
        parts.append(f"## {module}")
        for name in import_module(module).__all__:
            if name in _INTERNAL.get(module, ()):
                continue
            value = getattr(import_module(module), name)
            parts.append(f"### {module}.{name}")
            if id(value) in homes:
                parts.append(f"This is the same as `{homes[id(value)]}`.")
            else:
                parts += _described(name, value)
            homes.setdefault(id(value), f"{module}.{name}")
    return "\n\n".join(filter(None, parts)) + "\n"


def _described(name: str, value: Any) -> Iterator[str]:
    if inspect.isfunction(value):
        yield f"```text\n{textwrap.fill(_call(name, value), 96, subsequent_indent='    ')}\n```"
        yield _prose(value.__doc__)
    elif inspect.isclass(value):
        yield _prose(ast.get_docstring(_definition(value)))
        yield "\n".join(_members(value))
    elif isinstance(value, tuple):
        yield textwrap.fill(f"In order, these are {', '.join(value)}.", 100)
    else:
        yield "A type, for use in annotations."


def _definition(cls: type) -> ast.ClassDef:
    (found,) = ast.parse(inspect.getsource(cls)).body
    assert isinstance(found, ast.ClassDef)
    return found


def _members(cls: type) -> Iterator[str]:
    """Its constructor, its attributes, and those of its methods that have a docstring."""
    for node, after in pairwise([*_definition(cls).body, None]):
        if isinstance(node, ast.AnnAssign) and _is_public(cls, name := ast.unparse(node.target)):
            note = after.value if isinstance(after, ast.Expr) else None
            yield _item(name, str(note.value) if isinstance(note, ast.Constant) else None)
        elif isinstance(node, ast.FunctionDef) and _is_public(cls, node.name):
            member, text = getattr(cls, node.name), ast.get_docstring(node)
            if node.name == "__init__":
                yield _item(_call(cls.__name__, member), text)
            elif text:
                yield _item(_call(node.name, member) if callable(member) else node.name, text)


def _is_public(cls: type, name: str) -> bool:
    is_private = name.startswith("_") and name != "__init__"
    return not is_private and name not in _INTERNAL.get(cls.__name__, ())


def _call(name: str, function: Callable[..., Any]) -> str:
    """Its signature without types, which Python's versions write in different ways."""
    empty = inspect.Parameter.empty
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def _item(name: str, text: str | None) -> str:
    words = " ".join(_ARGUMENT.sub(r"`\1`: ", inspect.cleandoc(text or "")).split())
    line = f"- `{name}`: {words}" if words else f"- `{name}`"
    return textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False)


def _prose(text: str | None) -> str:
    """A docstring, with its lines about arguments as a list."""
    return _ARGUMENT.sub(r"- `\1`: ", inspect.cleandoc(text or "")).replace("\n    ", "\n  ")


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
