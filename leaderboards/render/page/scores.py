"""What the page's templates print: the tables of scores, and a line on each method and column."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from leaderboards.rows import MARK, Board, Row
from leaderboards.tables import ranking
from leaderboards.tables.columns import (
    further_metrics,
    gain_metrics,
    leading_metrics,
    shown_metrics,
)
from leaderboards.tables.table import (
    MISSING,
    NO_INTERVAL,
    SEEDS_AGREE_NOTE,
    Cell,
    advantages,
    interval_text,
    marked,
    number_cell,
    spread_text,
)
from metrics.clinical.efficacy import prefixed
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
    "ce_accuracy": "The share of all labels, present or absent, that are right.",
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
_FAMILIES = {
    "bleu": "Runs of words shared with the reference.",
    "ce": "Agreement between the CheXpert labels of the reports and of the references.",
    "labels": "Agreement between the CheXpert labels of the reports and those in a file.",
    "finding_errors": "Errors of this kind for each report.",
    "sentence_bleu": "Each report's own BLEU over words and pairs of words, averaged.",
    "length": "The words in the reports for each word in the references.",
    "temporal": "F1 of the words that describe change since an earlier study.",
    "bertscore": "Each word is matched with the most similar one in the other text, by a language "
    "model. Precision is over the report's words, and recall over the reference's.",
    "sembscore": "The cosine between CheXbert's vectors of the report and of the reference.",
    "f1chexbert": "Agreement between the labels that CheXbert reads in report and reference.",
    "radgraph": "F1 of the entities and relations that RadGraph finds in report and reference.",
    "radcliq": "A mix of BLEU, BERTScore, SembScore and RadGraph that was fitted to radiologists' "
    "counts of errors.",
    "judge": "From the errors that a language model counts against the reference.",
    "file": "Scores for each study that were read from a file, averaged.",
    "command": "Scores for each study from an outside program, averaged.",
}
"""For the scores of each built-in metric that have no line of their own."""
_OTHERS = {
    "Gain": "The score minus the shuffled score, which the same reports get when they are given to "
    "the wrong studies. It is what the images contributed.",
    "Bold": "The best score, unless its interval reaches its shuffled score or a constant's.",
    "Seeds": "How many runs the row averages.",
    "Distinct": "How many different reports the row wrote.",
    "Chosen epoch": "For each seed, the epoch whose weights wrote the reports.",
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
    name: str
    method: int
    """The same for a method's variants."""
    cells: list[Cell]


@dataclass(frozen=True)
class SortableTable:
    title: str
    columns: list[tuple[str, int]]
    """Each heading, with 1 if its best value is its highest, and -1 if it is its lowest."""
    lines: list[Line]
    notes: list[str]


def main_table(board: Board) -> SortableTable:
    """The score that ranks comes first, so that a phone shows it without scrolling."""
    others = [metric for metric in leading_metrics(board) if metric != board.rank_by]

    def cells(row: Row) -> list[Cell]:
        return [
            _score(board, row, board.rank_by),
            _gain(row, board.rank_by),
            *(_score(board, row, metric) for metric in others),
            number_cell(len(row.records), "d"),
            number_cell(row.distinct_reports, ".0f"),
        ]

    columns = [_column(board, board.rank_by), _column(board, board.rank_by, " gain")]
    columns += [*(_column(board, metric) for metric in others), ("Seeds", 1), ("Distinct", 1)]
    notes = ranking.ranking_notes(board)
    if any(spread_text(row, metric) == "‡" for row in board.rows for metric in board.columns):
        notes.insert(0, SEEDS_AGREE_NOTE)
    marked_notes = [f"? {note}" if note.startswith("No verdict") else note for note in notes]
    return SortableTable("Ranking", columns, _lines(board, cells), marked_notes)


def further_tables(board: Board) -> list[SortableTable]:
    def of_scores(title: str, metrics: Sequence[str]) -> SortableTable:
        lines = _lines(board, lambda row: [_score(board, row, metric) for metric in metrics])
        columns = [_column(board, metric) for metric in metrics]
        return SortableTable(title, columns, lines, ranking.column_notes(board, metrics))

    gains = gain_metrics(board)
    last = SortableTable(
        "Gains and cost",
        [*(_column(board, m, " gain") for m in gains), *((name, -1) for name in ranking.COSTS)],
        _lines(board, lambda row: [*(_gain(row, m) for m in gains), *ranking.cost_cells(row)]),
        ranking.gain_notes(board),
    )
    return [*(of_scores(*each) for each in further_metrics(board).items()), last]


def methods(board: Board) -> list[list[Row]]:
    """The rows of each method, best first."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in board.rows:
        groups[row.first.method].append(row)
    return list(groups.values())


def _lines(board: Board, cells: Callable[[Row], list[Cell]]) -> list[Line]:
    """A row that saw text, for one, is no variant of those that did not, and cannot hide them."""
    kinds = [(row.first.method, advantages(row)) for row in board.rows]
    return [
        Line(marked(row), kinds.index(kind), cells(row))
        for row, kind in zip(board.rows, kinds, strict=True)
    ]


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
        bold=board.stands_out(row, metric),
        detail=interval_text(*row.interval(metric)) or NO_INTERVAL,
        spread=spread_text(row, metric),
        mark=_mark(board, row, metric),
    )


def _gain(row: Row, metric: str) -> Cell:
    if (gain := row.gain(metric)) is None:
        return Cell(MISSING)
    ends = interval_text(*row.gain_interval(metric))
    return Cell(f"{gain:+z.3f}", gain, detail=ends or NO_INTERVAL)


def column_lines(board: Board) -> list[tuple[str, str]]:
    lines = [(board.heading(name), _metric_line(board, name)) for name in shown_metrics(board)]
    return [*lines, *_OTHERS.items()]


def _metric_line(board: Board, name: str) -> str:
    column = board.columns.get(name)
    if column is None:
        return "No row has this score."
    plain, is_marked, _ = name.partition(MARK)
    usual = default_columns().get(plain)
    line = _FAMILIES.get(column.metric, f"From the plug-in metric {column.metric or plain}.")
    if usual and column.metric == usual.metric:
        line = _METRICS.get(plain, line)
    elif column.metric == "labels":
        prefix = column.title.rpartition("(")[2].partition(")")[0]
        if like := next((k for k in _METRICS if prefixed(k, prefix) == plain), None):
            line = f"{_METRICS[like]} The true labels are from a file."
    if not column.higher_is_better:
        line += " Lower is better."
    return f"{line} From another version or setting of its metric." if is_marked else line


def method_line(row: Row, descriptions: Mapping[str, str]) -> str:
    record = row.first
    if origin := record.details.get("rescored_from"):
        return f"the reports of a run of {origin}, scored again under this name"
    if not record.preset:
        return "reports that were made elsewhere and scored here"
    return descriptions.get(record.method, "a plug-in method")


def conditions(board: Board) -> str:
    """How it was scored, in words."""
    signed, rows = parts(board.signature), len(board.rows)
    facts = [f"{rows} rows" if rows > 1 else "1 row", f"{board.rows[0].first.samples:,} reports"]
    facts += [f"{key} {signed[key]}" for key in ("protocol", "labeler") if key in signed]
    facts.append(f"uncertain counts as {'present' if signed.get('uncertain') == '1' else 'absent'}")
    if "truth" in signed:
        facts.append("true labels from a file")
    return " · ".join(facts)
