"""What the tables of a leaderboard hold, and that of a sweep's trials."""

from collections.abc import Sequence
from datetime import timedelta

from leaderboards.published import (
    COUNTERPARTS,
    REXRANK,
    REXRANK_TITLES,
    SOURCES,
    published,
    rexrank_rows,
)
from leaderboards.rows import MARK, Board, Row, against, folds_notes
from leaderboards.tables.findings import by_finding
from leaderboards.tables.table import (
    MISSING,
    NO_INTERVAL,
    Cell,
    Table,
    interval_text,
    mark_notes,
    marked,
    number_cell,
    score_cell,
    verdict_notes,
)
from metrics.clinical.efficacy import minor_scores
from metrics.core.estimate import Interval
from metrics.registry import default_columns

_FURTHER = (
    "bleu_1",
    "bleu_2",
    "bleu_3",
    "ce_precision_macro",
    "ce_recall_macro",
    "roc_auc_macro",
    "finding_score_abnormal",
    "finding_errors",
)
_QUOTED_ROWS = (("DCL", "DCL"), ("M2KT", "M2KT"), ("DCL", "R2Gen"))
_QUOTED_METRICS = ("bleu_4", "meteor", "rouge_l", "cider")
STAR_NOTE = "* Significantly better than every constant row, which sees no image."
GAIN_NOTE = (
    "Gain is the score minus that of the same reports given to the wrong studies: what the images "
    "contributed. Its interval is approximate, since it holds that shuffled score fixed."
)


def ranking(board: Board) -> Table:
    metrics = board.ranked_metrics
    ranked = board.heading(board.rank_by)
    columns = ["Method", "Seeds", *map(board.heading, metrics)]
    columns += [f"{ranked} interval", f"{ranked} gain", "Gain interval"]
    columns += ["Distinct", "Training", "Parameters"]
    rows = [
        [
            Cell(marked(row)),
            number_cell(len(row.records), "d"),
            *(_score(board, row, metric) for metric in metrics),
            _interval(row.mean(board.rank_by), row.interval(board.rank_by)),
            *_gain(row, board.rank_by),
            number_cell(row.distinct_reports, ".0f"),
            duration_cell(row.train_seconds),
            millions_cell(row.parameters),
        ]
        for row in board.rows
    ]
    return Table(board.title, columns, rows, _notes(board))


def further_scores(board: Board) -> Table | None:
    metrics, gains = further_metrics(board), further_gains(board)
    if not metrics:
        return None
    columns = ["Method", *map(board.heading, metrics)]
    for metric in gains:
        columns += [f"{board.heading(metric)} gain", "Gain interval"]
    rows = [
        [
            Cell(marked(row)),
            *(score_cell(row, metric) for metric in metrics),
            *(cell for metric in gains for cell in _gain(row, metric)),
        ]
        for row in board.rows
    ]
    return Table(f"Further scores: {board.title}", columns, rows)


def further_gains(board: Board) -> list[str]:
    return ["ce_f1_micro"] if "ce_f1_micro" in board.columns else []


def further_metrics(board: Board) -> list[str]:
    """Of the usual metrics' many scores, and of the same against a file's labels, those that
    papers print; of other metrics, all."""
    usual = {*default_columns(), *minor_scores(board.columns)}
    others = [name for name in board.columns if name.partition(MARK)[0] not in usual]
    names = [name for name in (*_FURTHER, *others) if name in board.columns]
    return [name for name in names if name not in board.headline]


def quoted(board: Board) -> Table | None:
    if board.dataset.folds:  # the papers' figures are for the test split
        return None
    dataset = board.dataset.name
    ours = {row.first.method for row in board.rows}
    run = {name: source for name, source in COUNTERPARTS.items() if name in ours}
    sources = {f"{method} (quoted)": (paper, method) for paper, method in _QUOTED_ROWS}
    sources |= {f"{source[1]} (quoted; our {name})": source for name, source in run.items()}
    found = {
        (title, paper): values
        for title, (paper, method) in sources.items()
        if (values := published(paper, 1, dataset, method))
    }
    headings = {metric: board.heading(metric) for metric in _QUOTED_METRICS}
    if any("clinical_f1" in values for values in found.values()):
        headings["clinical_f1"] = "Its own clinical F1"
    rows = [
        [
            Cell(title),
            *(number_cell(values.get(metric)) for metric in headings),
            Cell(f"{SOURCES[paper]}, Table 1"),
        ]
        for (title, paper), values in found.items()
    ]
    notes = ["Quoted, not measured here: protocols and encoders differ, so these are not ranked."]
    if none := [
        name for name, (paper, row) in run.items() if not published(paper, 1, dataset, row)
    ]:
        notes.append(f"These tables have no figure on {dataset} for {', '.join(none)}.")
    columns = ["Method", *headings.values(), "Source"]
    return Table(f"Published on {dataset}", columns, rows, notes) if rows else None


def quoted_rexrank(board: Board) -> Table | None:
    """Only beside scores of its kind."""
    is_its_split = board.dataset.name == "iu_xray" and not board.dataset.folds
    if not is_its_split or not set(REXRANK_TITLES) & set(board.columns):
        return None
    rows = [
        [Cell(f"{model} (quoted)"), *(number_cell(values[name]) for name in REXRANK_TITLES)]
        for model, values in rexrank_rows().items()
    ]
    note = f"Quoted from {REXRANK}, not measured here, so these are not ranked."
    return Table("Published by ReXrank", ["Method", *REXRANK_TITLES.values()], rows, [note])


def tables(board: Board) -> list[Table]:
    makers = (ranking, further_scores, by_finding, quoted, quoted_rexrank)
    return [table for make in makers if (table := make(board))]


def _score(board: Board, row: Row, metric: str) -> Cell:
    mark = "*" if board.beats_constant(row, metric) else ""
    return score_cell(row, metric, mark, board.is_best(row, metric))


def _gain(row: Row, metric: str) -> list[Cell]:
    gain = row.gain(metric)
    return [number_cell(gain, "+z.3f"), _interval(gain, row.gain_interval(metric))]


def _interval(value: float | None, ends: Interval) -> Cell:
    if value is None:
        return Cell(MISSING)
    return Cell(interval_text(*ends) or NO_INTERVAL, ends[0])


def duration_cell(seconds: float | None) -> Cell:
    return (
        Cell(MISSING) if seconds is None else Cell(str(timedelta(seconds=round(seconds))), seconds)
    )


def millions_cell(count: float | None) -> Cell:
    return Cell(MISSING) if count is None else Cell(f"{count / 1e6:.2f}M" if count else "0", count)


def _notes(board: Board) -> list[str]:
    samples = board.rows[0].first.samples
    notes = [
        f"Ranked by {board.heading(board.rank_by)} on {samples:,} reports. Scores are "
        "mean ± SD over seeds; intervals are 95%, over studies and seeds.",
        GAIN_NOTE,
    ]
    return [*notes, *star_notes(board), *board_notes(board)]


def star_notes(board: Board) -> list[str]:
    if not board.over_constant:
        return []
    return [STAR_NOTE, *verdict_notes(board.over_constant, board.rows, board.heading)]


def board_notes(board: Board) -> list[str]:
    """What holds for the board's rows however they are shown. The signature is last."""
    records = [record for row in board.rows for record in row.records]
    notes = [*folds_notes(board.dataset), *mark_notes(board.rows)]
    if any(board.direction(name) < 0 for name in board.columns):
        notes.append("↓ Lower is better, and so is a negative gain.")
    if any(MARK in name for name in board.columns):
        notes.append("A column marked # comes from another version or setting of its metric.")
    if any(record.trained_on for record in records):
        notes.append('A row marked "trained on" is an external validation of that model.')
    if seen := max(record.details.get("studies_seen_in_training", 0) for record in records):
        notes.append(f"As many as {seen:,} of these studies have an image that a model trained on.")
    shown = [*board.headline, *further_metrics(board)]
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


def sweep_table(board: Board, unfinished: Sequence[str] = ()) -> Table:
    """`board` has one method's trials, best first. While some are `unfinished`, none wins."""
    metrics, best = list(dict.fromkeys([board.rank_by, *board.headline])), board.rows[0]
    ranked = board.heading(board.rank_by)
    rows = [
        [
            Cell(marked(row)),
            number_cell(len(row.records), "d"),
            *(score_cell(row, metric) for metric in metrics),
            Cell(interval_text(*row.interval(board.rank_by))),
            number_cell(row.distinct_reports, ".0f"),
        ]
        for row in board.rows
    ]
    notes = [f"Ranked by mean {ranked} on {best.first.samples:,} validation reports."]
    if unfinished:
        notes.append(f"No winner is tested until these have finished: {'; '.join(unfinished)}.")
    else:
        notes.append(f"The winner is {best.label}. The sweep tests no other trial.")
        tests = against(board.rows, best, [board.rank_by])
        if close := [label for (label, _), verdict in tests.items() if verdict.sign == 0]:
            notes.append(f"It is not significantly better than: {'; '.join(close)}.")
        notes += verdict_notes(tests, board.rows, board.heading)
    notes += mark_notes(board.rows)
    columns = ["Trial", "Seeds", *map(board.heading, metrics), f"{ranked} interval", "Distinct"]
    title = f"Sweep of {best.first.method}: {board.title}"
    return Table(title, columns, rows, [*notes, f"Signature: {board.signature}"])
