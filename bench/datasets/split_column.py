"""Finding a manifest's split, whatever its column is called and however it is spelt."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, first_few
from metrics.readers.delimited import column_key

_log = logging.getLogger(__name__)

_SPELLINGS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}
_SUGGESTIVE = re.compile(
    r"(?<![a-z])(split|subset|set|fold|partition|train(ing)?|test(ing)?|val(id(ation)?)?"
    r"|h[eo]ld_?out)s?(?![a-z])"
)
_MOST_VALUES = 20  # a column with more is not a split


def split_name(value: Any) -> str | None:
    """train, val or test, for a cell such as "Training set" or "test_split"."""
    letters = re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", _text(value)))
    return _SPELLINGS.get(re.sub("(set|split|data)$", "", letters))


def find_split_column(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], wanted: str, path: Path
) -> str | None:
    """Which of `columns` holds the split. `wanted` is the user's `split_column` option."""
    if wanted == "none":
        return None
    if wanted:
        if column_key(wanted) not in columns:
            raise InputError(f"{path} has no {wanted} column among {first_few(columns, 8)}")
        return column_key(wanted)
    if "split" in columns and any(_text(row.get("split")) for row in rows):
        return "split"
    values = {column: sorted({_text(row.get(column)) for row in rows}) for column in columns}
    values = {c: own for c, own in values.items() if any(own) and len(own) <= _MOST_VALUES}
    names = {column: set(map(split_name, own)) for column, own in values.items()}
    # "valid" or "dev" alone may describe something else, so a split must have a test part.
    certain = [column for column, own in names.items() if "test" in own and None not in own]
    if len({tuple(split_name(row.get(column)) for row in rows) for column in certain}) > 1:
        raise InputError(
            f"{path} has different splits in the columns {first_few(certain)}; "
            "choose one with --dataset custom:split_column=NAME"
        )
    if certain:
        _log.warning(
            f"the split is read from the column {certain[0]!r} of {path}; "
            "--dataset custom:split_column=none ignores it"
        )
        return certain[0]
    for column, own in values.items():
        words = " ".join([column, *(value for value in own if len(value) < 20)])
        if any(names[column]) or _SUGGESTIVE.search(words):
            _log.warning(
                f"the column {column!r} of {path} may be a split, but it holds "
                f"{first_few([value[:20] for value in own], 4)} and is NOT used; "
                "for that, each row must say train, val or test"
            )
    return None


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip().lower()
