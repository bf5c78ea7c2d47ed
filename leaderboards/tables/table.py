"""A table, apart from any file format, with the cells, marks and notes that all tables share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from statistics import median

from leaderboards.rows import COLLAPSED_NOTE, NO_FINDING, NO_RIVAL, Row, Tests
from metrics.core.estimate import NO_RESAMPLES, ONE_SEED

MISSING = "n/a"
NO_INTERVAL = "no interval"
SEEDS_AGREE_NOTE = "‡ The seeds agree: their SD is under 0.0005."
COLLAPSED, SAW_TEXT, PRETRAINED = "†", "¶", "!"
_TEXTS = {"indication": "the indication", "prior": "the prior report"}
_REASONS = {
    NO_RESAMPLES: "the records hold no resamples to test",
    NO_FINDING: "no constant row states a finding; run --methods constant --set select=findings",
    NO_RIVAL: f"{NO_RIVAL}; run --methods constant --set select=finding_score",
}


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None = None
    """What the cell sorts by; None for text and for missing values."""
    bold: bool = False
    detail: str = ""
    """Shown where there is room, such as an interval."""
    note: str = ""
    """Explains a mark in `text`, and joins the notes of any table that holds the cell."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        own = dict.fromkeys(cell.note for row in self.rows for cell in row if cell.note)
        added = [note for note in own if note not in self.notes]
        # After the first note, which says what the cells are.
        object.__setattr__(self, "notes", [*self.notes[:1], *added, *self.notes[1:]])

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return any(c.number is not None for c in cells) or all(c.text == MISSING for c in cells)


def number_cell(value: float | None, style: str = ".3f") -> Cell:
    return Cell(MISSING) if value is None else Cell(format(value, style), value)


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"[{low:z.3f}, {high:z.3f}]"


def spread_text(row: Row, metric: str) -> str:
    """The SD over seeds, or ‡ in place of a "± 0.000" that would look exact."""
    deviation = row.deviation(metric)
    if deviation is None:
        return ""
    return "‡" if round(deviation, 3) == 0 else f"± {deviation:.3f}"


def score_cell(row: Row, metric: str, mark: str = "", bold: bool = False) -> Cell:
    """Mean ± SD over seeds."""
    mean, spread = row.mean(metric), spread_text(row, metric)
    if mean is None:
        return Cell(MISSING)
    text = f"{mean:.3f} {spread}".strip() + mark
    note = SEEDS_AGREE_NOTE if spread == "‡" else ""
    return Cell(text, mean, bold, interval_text(*row.interval(metric)), note)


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
    for row in rows:
        counts = (Counter[str](record.details.get("missing_reports")) for record in row.records)
        if missing := sum(counts, Counter[str]()):
            kinds = ", ".join(f"{kind}: {count:,}" for kind, count in missing.items())
            total = sum(record.samples for record in row.records)
            notes.append(
                f"{row.label} gave no report in {missing.total():,} of {total:,} cases ({kinds}), "
                "which are scored as empty."
            )
    return notes


def texts_seen(row: Row) -> str:
    return " and ".join(_TEXTS[name] for name in row.texts_seen)


def verdict_notes(
    tests: Tests,
    rows: Sequence[Row],
    heading: Callable[[str], str],
    shown: Collection[str] | None = None,
) -> list[str]:
    """What a missing mark means: how small a difference would have shown, or why none could.
    `shown` are the table's metrics, if it has only some of those that were tested."""
    detectable: dict[str, list[float]] = defaultdict(list)
    untested: dict[str, dict[str, None]] = defaultdict(dict)
    for (_, metric), verdict in tests.items():
        if shown is not None and metric not in shown:
            continue
        if verdict.detectable:  # a difference that never varies says nothing of power
            detectable[heading(metric)].append(verdict.detectable)
        elif verdict.no_verdict not in (None, ONE_SEED):
            untested[str(verdict.no_verdict)][heading(metric)] = None
    notes = []
    if detectable:
        count = sum(verdict.sign is not None for verdict in tests.values())
        sizes = "; ".join(f"{title} {median(own):.3f}" for title, own in detectable.items())
        notes.append(
            f"Paired t tests over studies and seeds, at 5% after Holm's correction for {count} "
            f"tests. The median row's test would find these differences 4 times in 5: {sizes}."
        )
        if files := [row.label for row in rows if row.is_file]:
            notes.append(
                f"A verdict on {'; '.join(files)} is about that file of reports, not its method."
            )
    if any(verdict.no_verdict == ONE_SEED for verdict in tests.values()):
        notes.append(one_seed_note(rows))
    for reason, titles in untested.items():
        notes.append(f"No verdict on {', '.join(titles)}: {_REASONS.get(reason, reason)}.")
    return notes


def one_seed_note(rows: Sequence[Row]) -> str:
    alone = [row for row in rows if row.is_trained and len(row.records) == 1]
    used = list(dict.fromkeys([*(row.first.seed or 0 for row in alone), 0, 1, 2]))
    seeds = ",".join(map(str, sorted(used[:3])))
    return (
        f"No verdict with one seed: {'; '.join(row.label for row in alone)}. "
        f"For a verdict, run with --seeds {seeds}."
    )
