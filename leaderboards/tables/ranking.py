"""What the tables of a leaderboard hold."""

from datetime import timedelta

from leaderboards.columns import MARK
from leaderboards.published import SOURCES, published
from leaderboards.rows import COLLAPSED_NOTE, Board, Row
from leaderboards.tables.table import (
    MISSING,
    Cell,
    Table,
    interval_text,
    number_cell,
    score_cell,
)
from metrics.clinical.labels import LABELS
from metrics.registry import default_columns

_FURTHER = (
    "bleu_1",
    "bleu_2",
    "bleu_3",
    "ce_precision_macro",
    "ce_recall_macro",
    "ce13_f1_micro",
    "roc_auc_macro",
)
_QUOTED_ROWS = (("DCL", "DCL"), ("M2KT", "M2KT"), ("DCL", "R2Gen"))
_QUOTED_METRICS = ("bleu_4", "meteor", "rouge_l", "cider")


def ranking(board: Board) -> Table:
    metrics = list(dict.fromkeys([*board.headline, board.rank_by]))
    ranked = board.heading(board.rank_by)
    columns = ["Method", "Seeds", *map(board.heading, metrics)]
    columns += [f"{ranked} interval", f"{ranked} gain", "Distinct", "Training", "Parameters"]
    rows = [
        [
            _name(row),
            number_cell(len(row.records), "d"),
            *(_score(board, row, metric) for metric in metrics),
            Cell(interval_text(*(ends := row.interval(board.rank_by))) or MISSING, ends[0]),
            number_cell(row.gain(board.rank_by), "+z.3f"),
            number_cell(row.distinct_reports, ".0f"),
            _duration(row.train_seconds),
            _millions(row.parameters),
        ]
        for row in board.rows
    ]
    return Table(board.title, columns, rows, _notes(board))


def further_scores(board: Board) -> Table | None:
    metrics, gains = _further(board), ["ce_f1_micro"] if "ce_f1_micro" in board.columns else []
    if not metrics:
        return None
    columns = ["Method", *map(board.heading, metrics), *(f"{board.heading(m)} gain" for m in gains)]
    rows = [
        [
            _name(row),
            *(score_cell(row, metric) for metric in metrics),
            *(number_cell(row.gain(metric), "+z.3f") for metric in gains),
        ]
        for row in board.rows
    ]
    return Table(f"Further scores: {board.title}", columns, rows)


def _further(board: Board) -> list[str]:
    """Of the usual metrics' many scores, those that papers print; of other metrics, all."""
    usual = default_columns()
    others = [name for name in board.columns if name.partition(MARK)[0] not in usual]
    names = [name for name in (*_FURTHER, *others) if name in board.columns]
    return [name for name in names if name not in board.headline]


def label_scores(board: Board) -> Table | None:
    rows = [row for row in board.rows if all(record.per_label for record in row.records)]
    if not rows:
        return None
    shared = set(LABELS).intersection(*(r.per_label for row in rows for r in row.records))

    def f1(row: Row, label: str) -> Cell:
        return number_cell(row.average(lambda record: record.per_label[label]["f1"]))

    cells = [
        [
            Cell(label),
            number_cell(rows[0].first.per_label[label]["support"], "d"),
            *(f1(row, label) for row in rows),
        ]
        for label in LABELS
        if label in shared
    ]
    return Table(
        f"F1 by label: {board.title}", ["Label", "Positives", *(r.label for r in rows)], cells
    )


def quoted(board: Board) -> Table | None:
    dataset = board.dataset.name
    rows = [
        [
            Cell(f"{method} (quoted)"),
            *(number_cell(values.get(metric)) for metric in _QUOTED_METRICS),
            Cell(f"{SOURCES[paper]}, Table 1"),
        ]
        for paper, method in _QUOTED_ROWS
        if (values := published(paper, 1, dataset, method))
    ]
    columns = ["Method", *map(board.heading, _QUOTED_METRICS), "Source"]
    note = "Quoted, not measured here: protocols and encoders differ, so these are not ranked."
    return Table(f"Published on {dataset}", columns, rows, [note]) if rows else None


def tables(board: Board) -> list[Table]:
    return [table for table in (ranking(board), further_scores(board), quoted(board)) if table]


def _name(row: Row) -> Cell:
    return Cell(f"{row.label} †" if row.collapsed else row.label)


def _score(board: Board, row: Row, metric: str) -> Cell:
    values = [value for other in board.rows if (value := other.mean(metric)) is not None]
    pick = max if board.direction(metric) > 0 else min
    best = len(values) > 1 and row.mean(metric) == pick(values)
    return score_cell(row, metric, "*" if board.beats_constant(row, metric) else "", best)


def _duration(seconds: float | None) -> Cell:
    return (
        Cell(MISSING) if seconds is None else Cell(str(timedelta(seconds=round(seconds))), seconds)
    )


def _millions(count: float | None) -> Cell:
    return Cell(MISSING) if count is None else Cell(f"{count / 1e6:.2f}M" if count else "0", count)


def _notes(board: Board) -> list[str]:
    records = [record for row in board.rows for record in row.records]
    notes = [
        f"Ranked by {board.heading(board.rank_by)} on {records[0].samples:,} reports. Scores are "
        "mean ± SD over seeds; intervals are 95%, over studies and seeds.",
        "Gain is the score minus that of the same reports given to the wrong studies: "
        "what the images contributed.",
    ]
    if any(row.is_constant for row in board.rows):
        notes.append(
            "* Better than every constant row, which sees no image, by a paired 95% interval."
        )
    if any(row.collapsed for row in board.rows):
        notes.append(COLLAPSED_NOTE)
    if any(board.direction(name) < 0 for name in board.columns):
        notes.append("↓ Lower is better, and so is a negative gain.")
    if any(MARK in name for name in board.columns):
        notes.append("A column marked # comes from another version or setting of its metric.")
    if any(record.trained_on for record in records):
        notes.append('A row marked "trained on" is an external validation of that model.')
    if seen := max(record.details.get("studies_seen_in_training", 0) for record in records):
        notes.append(f"As many as {seen:,} of these studies have an image that a model trained on.")
    shown = [*board.headline, *_further(board)]
    reasons = {
        f"{board.heading(name)} is {MISSING}: {score.reason}."
        for record in records
        for name, score in record.metrics.items()
        if score.reason and name in shown
    }
    trained = [record for record in records if record.preset and record.method != "constant"]
    if presets := sorted({f"{r.preset} on {r.hardware.get('device')}" for r in trained}):
        notes.append(f"Preset: {'; '.join(presets)}.")
    return [*notes, *sorted(reasons), f"Signature: {board.signature}"]
