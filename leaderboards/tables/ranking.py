"""What the tables of a leaderboard hold, and that of a sweep's trials."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean

from leaderboards.published import (
    COUNTERPARTS,
    REXRANK,
    REXRANK_TITLES,
    SOURCES,
    published,
    rexrank_rows,
)
from leaderboards.record import SEEN
from leaderboards.rows import MARK, Board, Row, against, folds_notes
from leaderboards.tables.columns import further_metrics, gain_metrics, leading_metrics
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
from metrics.core.estimate import Interval

_QUOTED_ROWS = (("DCL", "DCL"), ("M2KT", "M2KT"), ("DCL", "R2Gen"))
_QUOTED_METRICS = ("bleu_4", "meteor", "rouge_l", "cider")
COSTS = ("Chosen epoch", "Training", "Parameters")
STAR_NOTE = "* Significantly better than every constant row, which sees no image."
GAIN_NOTE = "Gain is the score minus that of the same reports given to the wrong studies."


def ranking(board: Board) -> Table:
    metrics, ranked = leading_metrics(board), board.heading(board.rank_by)
    columns = ["Method", "Seeds", *map(board.heading, metrics)]
    columns += [f"{ranked} interval", f"{ranked} gain", "Distinct"]
    rows = [
        [
            Cell(marked(row)),
            number_cell(len(row.records), "d"),
            *(_score(board, row, metric) for metric in metrics),
            _interval(row.mean(board.rank_by), row.interval(board.rank_by)),
            number_cell(row.gain(board.rank_by), "+z.3f"),
            number_cell(row.distinct_reports, ".0f"),
        ]
        for row in board.rows
    ]
    first = (
        f"Ranked by {ranked} on {board.rows[0].first.samples:,} reports. Scores are "
        "mean ± SD over seeds; intervals are 95%, over studies and seeds."
    )
    return Table(board.title, columns, rows, [first, *ranking_notes(board)])


def further_scores(board: Board) -> list[Table]:
    return [
        Table(
            f"{topic}: {board.title}",
            ["Method", *map(board.heading, metrics)],
            [[Cell(marked(row)), *(_score(board, row, m) for m in metrics)] for row in board.rows],
            column_notes(board, metrics),
        )
        for topic, metrics in further_metrics(board).items()
    ]


def gains_and_cost(board: Board) -> Table:
    metrics = gain_metrics(board)
    columns = ["Method", *(f"{board.heading(metric)} gain" for metric in metrics), *COSTS]
    rows = [
        [Cell(marked(row)), *(_gain(row, metric) for metric in metrics), *cost_cells(row)]
        for row in board.rows
    ]
    return Table(f"Gains and cost: {board.title}", columns, rows, gain_notes(board))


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
    others = (make(board) for make in (gains_and_cost, by_finding, quoted, quoted_rexrank))
    return [ranking(board), *further_scores(board), *filter(None, others)]


def _score(board: Board, row: Row, metric: str) -> Cell:
    mark = "*" if board.beats_constant(row, metric) else ""
    return score_cell(row, metric, mark, board.stands_out(row, metric))


def _gain(row: Row, metric: str) -> Cell:
    if (gain := row.gain(metric)) is None:
        return Cell(MISSING)
    return Cell(f"{gain:+z.3f} {interval_text(*row.gain_interval(metric))}".strip(), gain)


def _interval(value: float | None, ends: Interval) -> Cell:
    if value is None:
        return Cell(MISSING)
    return Cell(interval_text(*ends) or NO_INTERVAL, ends[0])


def cost_cells(row: Row) -> list[Cell]:
    """For the columns `COSTS`."""
    epochs, seconds, count = list(filter(None, row.epochs)), row.train_seconds, row.parameters
    cells = [Cell(MISSING)] * len(COSTS)
    if epochs:
        cells[0] = Cell(", ".join(map(str, epochs)), fmean(epochs))
    if seconds is not None:
        cells[1] = Cell(str(timedelta(seconds=round(seconds))), seconds)
    if count is not None:
        cells[2] = Cell(f"{count / 1e6:.2f}M" if count else "0", count)
    return cells


def gain_notes(board: Board) -> list[str]:
    records = (record for row in board.rows for record in row.records)
    if all(record.gains or not record.shuffled for record in records):
        return []
    return [
        "Some records hold no interval of their gains. Theirs holds the shuffled score fixed, "
        "and can be too wide."
    ]


def column_notes(board: Board, metrics: Sequence[str]) -> list[str]:
    """What holds for a table of these scores."""
    notes = []
    if any(board.direction(name) < 0 for name in metrics):
        notes.append("↓ Lower is better.")
    if any(MARK in name for name in metrics):
        notes.append("A column marked # comes from another version or setting of its metric.")
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for record in (record for row in board.rows for record in row.records):
        for name in metrics:
            if name in record.metrics and (reason := record.metrics[name].reason):
                reasons[reason][board.heading(name)] = None
    return notes + [f"{MISSING} in {', '.join(own)}: {why}." for why, own in reasons.items()]


def ranking_notes(board: Board) -> list[str]:
    """They hold for the further tables too. The signature is last."""
    records = [record for row in board.rows for record in row.records]
    metrics, notes = leading_metrics(board), [GAIN_NOTE]
    if board.over_constant:
        tests = verdict_notes(board.over_constant, board.rows, board.heading, metrics)
        notes += [STAR_NOTE, *tests]
    notes += [*folds_notes(board.dataset), *mark_notes(board.rows), *column_notes(board, metrics)]
    if any(record.trained_on for record in records):
        notes.append('A row marked "trained on" is an external validation of that model.')
    if seen := max(record.details.get(SEEN) or 0 for record in records):
        notes.append(f"As many as {seen:,} of these studies have an image that a model trained on.")
    trained = [record for record in records if record.preset and record.method != "constant"]
    if presets := sorted({f"{r.preset} on {r.hardware.get('device')}" for r in trained}):
        notes.append(f"Preset: {'; '.join(presets)}.")
    return [*notes, f"Signature: {board.signature}"]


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
