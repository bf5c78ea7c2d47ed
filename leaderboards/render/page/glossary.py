"""A line on each method and each column of a board."""

from collections.abc import Mapping

from leaderboards.columns import MARK
from leaderboards.rows import Board, Row
from leaderboards.tables import ranking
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
    if plain in _METRICS and column.metric == default_columns()[plain].metric:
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
