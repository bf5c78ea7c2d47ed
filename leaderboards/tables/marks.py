"""The marks that follow a row's name in every table, and the notes that explain them."""

from collections.abc import Sequence

from leaderboards.rows import COLLAPSED_NOTE, Row

COLLAPSED, SAW_TEXT, PRETRAINED = "†", "¶", "!"
_TEXTS = {"indication": "the indication", "prior": "the prior report"}


def advantages(row: Row) -> str:
    """The marks for what a row had that other rows did not."""
    return (SAW_TEXT if row.texts_seen else "") + (PRETRAINED if row.pretrained_on_these else "")


def marks(row: Row) -> str:
    return (COLLAPSED if row.collapsed else "") + advantages(row)


def marked(row: Row, name: str = "") -> str:
    name = name or row.label
    return f"{name} {marks(row)}" if marks(row) else name


def chart_name(row: Row) -> str:
    """For charts and slices, which do not mark a collapse."""
    return f"{row.label} {advantages(row)}" if advantages(row) else row.label


def chart_key(rows: Sequence[Row]) -> str:
    used = "".join(map(advantages, rows))
    meanings = {SAW_TEXT: "saw text", PRETRAINED: "may be pretrained on these studies"}
    return "     ".join(f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in used)


def mark_notes(rows: Sequence[Row]) -> list[str]:
    collapsed = [row for row in rows if row.collapsed]
    if any(row.first.fold_runs for row in collapsed):
        return [f"{COLLAPSED_NOTE} Each fold's model is counted alone.", *advantage_notes(rows)]
    return ([COLLAPSED_NOTE] if collapsed else []) + advantage_notes(rows)


def advantage_notes(rows: Sequence[Row]) -> list[str]:
    notes = []
    if readers := [f"{row.label} read {texts_seen(row)}" for row in rows if row.texts_seen]:
        notes.append(
            f"{SAW_TEXT} Saw text, so its scores and gains are not from images alone: "
            f"{'; '.join(readers)}."
        )
    if flagged := [row for row in rows if row.pretrained_on_these]:
        listed = "; ".join(
            f"{row.label} on {', '.join(row.pretrained_on_these)}" for row in flagged
        )
        notes.append(
            f"{PRETRAINED} Pretrained on data that may hold these studies, so its scores may be "
            f"too high: {listed}."
        )
    return notes


def texts_seen(row: Row) -> str:
    return " and ".join(_TEXTS[name] for name in row.texts_seen)
