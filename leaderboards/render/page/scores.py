"""What the page's templates print: the tables of scores, with each method's variants folded under
it, and a line on each method and column."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from leaderboards.rows import MARK, Board, Row
from leaderboards.tables import ranking
from leaderboards.tables.table import (
    MISSING,
    NO_INTERVAL,
    SEEDS_AGREE_NOTE,
    Cell,
    interval_text,
    marked,
    number_cell,
    spread_text,
)
from metrics.core.signature import parts
from metrics.registry import default_columns

_METRICS = {
    "bleu_1": "The share of a report's words that are in the reference; short reports lose points.",
    "bleu_2": "BLEU over single words and pairs of words.",
    "bleu_3": "BLEU over runs of one to three words.",
    "bleu_4": "Runs of one to four words shared with the reference; short reports lose points.",
    "meteor": "Words matched with the reference's, allowing for stems, synonyms and paraphrases.",
    "rouge_l": "The longest sequence of words that a report and its reference share, in order.",
    "cider": "Shared runs of words, with more weight on those that are rare among the references. "
    "It runs from 0 to 10.",
    "finding_score": "The weight of the findings that are right, over that plus the weight of the "
    "errors. Urgent findings weigh most, and calling every study normal scores 0.",
    "finding_score_abnormal": "The finding score on the studies whose reference has a finding.",
    "finding_errors": "False and omitted findings, wrong places and severities, and invented and "
    "omitted comparisons, for each report.",
    "ce_precision_macro": "The share of stated labels that are right, averaged over the labels.",
    "ce_recall_macro": "The share of true labels that are stated, averaged over the labels.",
    "ce_f1_macro": "Each CheXpert label's F1, averaged, so that a rare one counts in full.",
    "ce_f1_micro": "F1 over all CheXpert labels pooled. No Finding is one of them, so calling "
    "every study normal can score well.",
    "ce13_f1_micro": "F1 over the findings pooled, without No Finding. Calling every study normal "
    "scores 0.",
    "roc_auc_macro": "Each label's AUC from the reports, averaged; 0.5 is chance. It never uses a "
    "method's probabilities.",
}
_OTHERS = {
    "Gain": "The score minus that of the same reports given to the wrong studies. Its interval "
    "resamples the score and holds the shuffled score fixed, so it is approximate, and can be "
    "too wide.",
    "Seeds": "How many runs the row averages. With one, an interval leaves out the spread between "
    "trainings, and a trained method gets no verdict.",
    "Distinct": "How many different reports the row wrote.",
    "Training": "Hours, minutes and seconds, without filling the image and feature caches.",
    "Parameters": "The model's size, with any frozen encoder.",
}


@dataclass(frozen=True)
class ScoreCell(Cell):
    spread: str = ""
    mark: tuple[str, str] | None = None
    """With what it means."""


@dataclass(frozen=True)
class Line:
    rank: int
    row: Row
    cells: list[Cell]

    @property
    def name(self) -> str:
        return marked(self.row)


@dataclass(frozen=True)
class FoldedTable:
    columns: list[tuple[str, int]]
    """Each heading, with 1 if its best value is its highest, and -1 if it is its lowest."""
    groups: list[list[Line]]
    """A method's own line, and then its variants."""


def main_table(board: Board) -> FoldedTable:
    """The score that ranks comes first, so that a phone shows it without scrolling."""
    others = [metric for metric in board.headline if metric != board.rank_by]

    def cells(row: Row) -> list[Cell]:
        return [
            _score(board, row, board.rank_by),
            _gain(row, board.rank_by),
            *(_score(board, row, metric) for metric in others),
            number_cell(len(row.records), "d"),
            number_cell(row.distinct_reports, ".0f"),
        ]

    columns = [_column(board, board.rank_by), _column(board, board.rank_by, " gain")]
    columns += [_column(board, metric) for metric in others]
    return FoldedTable([*columns, ("Seeds", 1), ("Distinct", 1)], _folded(board, cells))


def further_table(board: Board) -> FoldedTable:
    metrics, gains = ranking.further_metrics(board), ranking.further_gains(board)

    def cells(row: Row) -> list[Cell]:
        return [
            *(_score(board, row, metric) for metric in metrics),
            *(_gain(row, metric) for metric in gains),
            ranking.duration_cell(row.train_seconds),
            ranking.millions_cell(row.parameters),
        ]

    columns = [*(_column(board, m) for m in metrics), *(_column(board, m, " gain") for m in gains)]
    return FoldedTable([*columns, ("Training", -1), ("Parameters", -1)], _folded(board, cells))


def notes(board: Board) -> list[str]:
    """What stands under the ranking."""
    found = ranking.star_notes(board)
    if any(verdict.no_verdict for verdict in board.over_constant.values()):
        found.insert(1, "? No verdict against constant, for a reason that follows.")
    if any(spread_text(row, metric) == "‡" for row in board.rows for metric in board.columns):
        found.append(SEEDS_AGREE_NOTE)
    return [*found, ranking.GAIN_NOTE, *ranking.board_notes(board)]


def methods(board: Board) -> list[list[Row]]:
    """The rows of each method. The one at its defaults leads, and not the best one, which would
    be a setting chosen on the test split."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in board.rows:
        groups[row.first.method].append(row)
    for rows in groups.values():
        rows.sort(key=_is_variant)
    labels = [row.label for row in board.rows]
    return sorted(groups.values(), key=lambda rows: labels.index(rows[0].label))


def _is_variant(row: Row) -> bool:
    return bool(row.first.overrides or row.first.trained_on)


def _folded(board: Board, cells: Callable[[Row], list[Cell]]) -> list[list[Line]]:
    ranks = {row.label: rank for rank, row in enumerate(board.rows, 1)}
    return [[Line(ranks[row.label], row, cells(row)) for row in rows] for rows in methods(board)]


def _column(board: Board, metric: str, suffix: str = "") -> tuple[str, int]:
    return board.heading(metric) + suffix, board.direction(metric)


def _mark(board: Board, row: Row, metric: str) -> tuple[str, str] | None:
    if board.beats_constant(row, metric):
        return "*", "Better than every constant row"
    verdict = board.over_constant.get((row.label, metric))
    return ("?", f"No verdict: {verdict.no_verdict}") if verdict and verdict.no_verdict else None


def _score(board: Board, row: Row, metric: str) -> Cell:
    if (mean := row.mean(metric)) is None:
        return Cell(MISSING)
    return ScoreCell(
        f"{mean:.3f}",
        mean,
        bold=board.is_best(row, metric),
        detail=interval_text(*row.interval(metric)) or NO_INTERVAL,
        spread=spread_text(row, metric),
        mark=_mark(board, row, metric),
    )


def _gain(row: Row, metric: str) -> Cell:
    if (gain := row.gain(metric)) is None:
        return Cell(MISSING)
    ends = interval_text(*row.gain_interval(metric))
    return Cell(f"{gain:+z.3f}", gain, detail=ends or NO_INTERVAL)


def shown_metrics(board: Board) -> list[str]:
    return list(dict.fromkeys([*board.ranked_metrics, *ranking.further_metrics(board)]))


def column_lines(board: Board) -> list[tuple[str, str]]:
    lines = [(board.heading(name), _metric_line(board, name)) for name in shown_metrics(board)]
    return [*lines, *_OTHERS.items()]


def _metric_line(board: Board, name: str) -> str:
    column = board.columns.get(name)
    if column is None:
        return "No row has this score."
    plain, is_marked, _ = name.partition(MARK)
    usual = default_columns().get(plain)
    if plain in _METRICS and usual and column.metric == usual.metric:
        line = _METRICS[plain]
    else:
        better = "Higher" if column.higher_is_better else "Lower"
        line = f"The score {plain} of the metric {column.metric or plain}. {better} is better."
    return f"{line} From another version or setting of its metric." if is_marked else line


def method_line(row: Row, descriptions: Mapping[str, str]) -> str:
    record = row.first
    if origin := record.details.get("rescored_from"):
        return f"the reports of a run of {origin}, scored again under this name"
    if not record.preset:
        return "reports that were made elsewhere and scored here"
    return descriptions.get(record.method, "a plug-in method")


def conditions(board: Board) -> str:
    """What tells one board on a dataset from another, in words."""
    signed, rows = parts(board.signature), len(board.rows)
    facts = [f"{rows} rows" if rows > 1 else "1 row", f"{board.rows[0].first.samples:,} reports"]
    facts += [f"{key} {signed[key]}" for key in ("protocol", "labeler") if key in signed]
    facts.append(f"uncertain counts as {'present' if signed.get('uncertain') == '1' else 'absent'}")
    if "truth" in signed:
        facts.append("true labels from a file")
    return " · ".join(facts)
