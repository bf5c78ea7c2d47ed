import sys

import pytest

from metrics.base import plugins
from metrics.base.source import class_digest, source_digest
from metrics.base.storage import file_digest

CELL = """
RATE = 0.1
def helper(x): return x * RATE
class Base:
    def size(self): return 1
class Mine(Base):
    depth = 2
    def work(self, scale=3): return [helper(n) for n in range(super().size())]
"""


@pytest.mark.parametrize(
    ("spec", "parts"),
    [
        ("bleu", ("bleu", "")),
        ("name:a=1,b=c:d", ("name", "a=1,b=c:d")),
        ("command:python x.py:main", ("command", "python x.py:main")),
        ("dir/mine.py:Mine", ("dir/mine.py:Mine", "")),
        (r"C:\dir\mine.py:Mine:a=1", (r"C:\dir\mine.py:Mine", "a=1")),
    ],
)
def test_options_are_split_from_what_they_belong_to(spec, parts):
    assert plugins.split_options(spec) == parts


def test_a_file_that_imports_only_libraries_keeps_its_own_digest(tmp_path):
    (file := tmp_path / "mine.py").write_text("import json, numpy\nfrom methods import Method")
    assert source_digest(file) == file_digest(file)


@pytest.mark.parametrize("edited", ["near.py", "parts/__init__.py", "parts/deep.py"])
def test_every_imported_file_counts(tmp_path, edited):
    (tmp_path / "parts").mkdir()
    files = {"mine.py": "def f():\n import near", "near.py": "from parts import thing"}
    files |= {"parts/__init__.py": "from .deep import thing", "parts/deep.py": "thing = 1"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = source_digest(tmp_path / "mine.py")
    (tmp_path / "unused.py").write_text("thing = 2")
    assert source_digest(tmp_path / "mine.py") == before
    (tmp_path / edited).write_text(files[edited] + "\nother = 1")
    assert source_digest(tmp_path / "mine.py") != before


def test_an_edited_neighbour_is_imported_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text("from my_sizes import SIZE\nclass Mine: size = SIZE")
    for size in (1, 22):
        (tmp_path / "my_sizes.py").write_text(f"SIZE = {size}")
        assert plugins.load_class(f"{tmp_path}/mine.py:Mine", "method", "none").cls.size == size


def defined(cell):
    exec(cell, space := {"__name__": "__main__"})
    return class_digest(space["Mine"])


def test_running_a_cell_again_keeps_the_digest():
    assert defined(CELL) == defined(f"# a comment\n\nunused = 1\n{CELL}")


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.1", "0.2"), ("x *", "x +"), ("return 1", "return 2"), ("= 2", "= 4"), ("=3", "=5")],
)
def test_editing_anything_that_a_class_uses_changes_the_digest(old, new):
    assert defined(CELL) != defined(CELL.replace(old, new))


def test_an_attribute_is_not_the_global_of_the_same_name():
    cell = "class Mine:\n def train(self, task): return [task.seed for _ in task.rows]\n"
    assert defined(cell) == defined(f"{cell}seed = 0") == defined(f"{cell}seed, rows = 1, [2]")


@pytest.mark.parametrize(
    "body", ["return task.seed + seed", "return lambda: seed", "\n  class Inner: first = seed"]
)
def test_a_global_that_is_read_counts_at_any_depth(body):
    cell = f"class Mine:\n def train(self, task): {body}\n"
    assert defined(f"{cell}seed = 0") != defined(f"{cell}seed = 1")
