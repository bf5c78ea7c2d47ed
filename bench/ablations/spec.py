"""Ablation studies, read from TOML."""

import tomllib
from pathlib import Path
from typing import Any

from leaderboards.tables.ablation import Study, Variant
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import read_text
from metrics.registry import default_outputs

_FOLDER = Path(__file__).parent / "studies"
_STUDY_KEYS = {
    "title": str,
    "method": str,
    "metrics": list,
    "columns": list,
    "paper": str,
    "table": int,
    "set": dict,
    "rows": list,
}
_ROW_KEYS = {
    "name": str,
    "method": str,
    "set": dict,
    "needs": list,
    "has": list,
    "published": str,
    "reference": bool,
}
_KINDS = {str: "text", list: "a list", dict: "a table", int: "a number", bool: "true or false"}


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def load_study(name: str) -> Study:
    """A built-in study, or a TOML file."""
    path = built_in_studies().get(name, Path(name))
    if path.suffix != ".toml" and not path.is_file():
        raise unknown("study", name, built_in_studies())
    text = read_text(path)
    try:
        return _study(path, tomllib.loads(text))
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from error


def _study(path: Path, content: dict[str, Any]) -> Study:
    _check(content, _STUDY_KEYS)
    method, shared, rows = (
        content.pop("method", ""),
        content.pop("set", {}),
        content.pop("rows", []),
    )
    if not rows:
        raise InputError("a study needs at least one [[rows]] entry")
    variants = []
    for number, row in enumerate(rows, 1):
        _check(row, _ROW_KEYS)
        row = {"method": method} | row | {"set": shared | row.get("set", {})}
        for key in ("name", "method"):
            if not row.get(key):
                raise InputError(f"row {number} has no {key}")
        if row["method"].rpartition(":")[0].endswith(".py"):  # relative to the study, not to us
            row["method"] = str(path.parent / Path(row["method"]).expanduser())
        variants.append(Variant(**row))
    if twice := repeated(variant.name for variant in variants):
        raise InputError(f"row names are repeated: {first_few(twice)}")
    study = Study(path.stem, content.pop("title", path.stem), variants, **content)
    for metric in study.metrics:
        if metric not in default_outputs():
            raise unknown("metric", metric, default_outputs())
    for column in (column for variant in variants for column in variant.has):
        if column not in study.columns:
            raise unknown("column", column, study.columns)
    return study


def _check(table: Any, kinds: dict[str, type]) -> None:
    if not isinstance(table, dict):
        raise InputError("rows must be tables, written [[rows]]")
    for key, value in table.items():
        if key not in kinds:
            raise unknown("key", key, kinds)
        if not isinstance(value, kinds[key]):
            raise InputError(f"{key} must be {_KINDS[kinds[key]]}")
        if key != "rows" and isinstance(value, list) and not all(type(v) is str for v in value):
            raise InputError(f"{key} must be a list of texts")
