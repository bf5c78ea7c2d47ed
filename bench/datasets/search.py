"""Finding a dataset's files where downloads and archives leave them."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

from metrics.base.errors import InputError
from metrics.base.settings import Config

_DEPTH, _BREADTH = 6, 300  # so that a wrong path, such as a home folder, is refused quickly
_BULK = re.compile(r"p\d+|s\d+|CXR\d+_.*|\..*")  # one folder per patient or study, and hidden ones


def locate(root: Path, *patterns: str) -> Path | None:
    """The shallowest file or folder under `root` with a name like one of `patterns`."""
    level = [root]
    for _ in range(_DEPTH):
        entries = [entry for folder in level[:_BREADTH] for entry in _entries(folder)]
        for pattern in patterns:
            if found := sorted(entry.path for entry in entries if fnmatch(entry.name, pattern)):
                return Path(found[0])
        level = [Path(e.path) for e in entries if not _BULK.fullmatch(e.name) and e.is_dir()]
    return None


def named_path(options: Config, key: str) -> Path | None:
    """The file or folder that an option names, if it is set."""
    if not (text := getattr(options, key)):
        return None
    if not (path := Path(text).expanduser()).exists():
        raise InputError(f"there is no {path}, which the dataset's option {key} names")
    return path


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    if not os.access(folder, os.R_OK):  # such as lost+found
        return []
    return [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
