"""The table of a board whose references are labels alone."""

from leaderboards.rows import Board, Row
from leaderboards.tables.table import MISSING, Cell, Table, interval_text, marked, number_cell
from metrics.core.estimate import pooled_score
from metrics.core.scores import Score

_RATES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "probability_auc": "ROC-AUC of probabilities",
}
_NOTES = [
    "The references are labels, so there are no text scores. Intervals are 95%, over patients "
    "(or studies, where none are named) and seeds.",
    "ROC-AUC is of what the reports state, and so has one operating point. A score is n/a where "
    "the labels leave it undefined, and macro averages the labels for which it is defined.",
]
_NO_INTERVAL = (
    "A score that is the same in every resample, as when a label's few cases are all found or all "
    "missed, has no interval. It is not exact."
)


def by_finding(board: Board) -> Table | None:
    """Each label's scores for each row but the constant ones."""
    rows = [row for row in board.rows if row.first.findings and not row.is_constant]
    if not rows:
        return None
    known = {rate for row in rows for rate in (row.first.findings or {}).get("macro", ())}
    rates = [rate for rate in _RATES if rate in known]
    support = {label: each["support"] for label, each in rows[0].first.per_label.items()}
    cells = [
        [
            Cell(marked(row)),
            Cell(label),
            number_cell(support[label], "d") if label in support else Cell(""),
            *(_cell(row, label, rate) for rate in rates),
        ]
        for row in rows
        for label in (*support, "macro", "micro")
    ]
    columns = ["Method", "Label", "Positives", *(_RATES[rate] for rate in rates)]
    return Table(f"By label: {board.title}", columns, cells, _NOTES)


def _cell(row: Row, label: str, rate: str) -> Cell:
    seeds = [(r.findings or {}).get(label, {}).get(rate, Score(None)) for r in row.records]
    score = pooled_score(seeds, row.units)
    if score.value is None:
        return Cell(MISSING)
    if score.low == score.high:
        return Cell(f"{score.value:.3f}", score.value, note=_NO_INTERVAL)
    return Cell(f"{score.value:.3f} {interval_text(score.low, score.high)}", score.value)
