"""Which of a board's scores stand in which table, so that none is too wide to read."""

from collections import defaultdict

from leaderboards.rows import MARK, Board
from metrics.clinical.efficacy import FINDINGS_F1, minor_scores
from metrics.clinical.errors import FINDING_SCORE
from metrics.core.signature import parts
from metrics.registry import DEFAULT, default_columns

_LEADING = ("bleu_4", "rouge_l", "cider", FINDINGS_F1, FINDING_SCORE)
_FURTHER = (
    *("bleu_1", "bleu_2", "bleu_3"),
    *("ce_precision_macro", "ce_recall_macro", "roc_auc_macro"),
    *("finding_score_abnormal", "finding_errors"),
)
_TOPICS = dict.fromkeys(("bleu", "meteor", "rouge", "cider"), "Text scores") | {
    "ce": "Clinical scores",
    "finding_errors": "Clinical scores",
    "labels": "Scores against a file's labels",
}
_MOST = 7


def shown_metrics(board: Board) -> list[str]:
    """The tested scores, and then the others. Of the usual metrics' many scores, and of the same
    against a file's labels, only those that papers print."""
    usual = {*default_columns(), *minor_scores(board.columns)}
    others = [name for name in board.columns if name.partition(MARK)[0] not in usual]
    further = [name for name in (*_FURTHER, *others) if name in board.columns]
    names = dict.fromkeys([*board.ranked_metrics, *further])
    return [name for name in names if name == board.rank_by or not _is_repeat(board, name)]


def _is_repeat(board: Board, name: str) -> bool:
    """Against labels that lack No Finding, F1 micro is F1 findings."""
    twin = name.replace("_f1_micro", "13_f1_micro")
    if twin == name or twin not in board.columns:
        return False
    is_from_file = board.columns[twin].metric == "labels" or "truth" in parts(board.signature)
    return is_from_file and all(row.mean(name) == row.mean(twin) for row in board.rows)


def leading_metrics(board: Board) -> list[str]:
    """The ranking's: the score that ranks, the five that say most, and the first of any other
    metric that was asked for. Other headline scores stand in for those that a board lacks."""
    tested = [name for name in shown_metrics(board) if name in board.ranked_metrics]
    asked = [k for k in board.headline if board.columns[k].metric not in (*DEFAULT, "labels")]
    wanted = {board.rank_by, *_LEADING, *asked[:1]}.intersection(tested)
    spare = [name for name in tested if name not in wanted][: max(0, len(_LEADING) - len(wanted))]
    return [name for name in tested if name in wanted or name in spare]


def further_metrics(board: Board) -> dict[str, list[str]]:
    """The rest, by the title of their table."""
    topics, rest = defaultdict(list), set(shown_metrics(board)) - set(leading_metrics(board))
    for name, column in board.columns.items():
        if name in rest:
            topics[_TOPICS.get(column.metric, "Other scores")].append(name)
    return {
        f"{topic}, part {start // _MOST + 1}" if start else topic: names[start : start + _MOST]
        for topic, names in topics.items()
        for start in range(0, len(names), _MOST)
    }


def gain_metrics(board: Board) -> list[str]:
    names = dict.fromkeys([board.rank_by, FINDINGS_F1, FINDING_SCORE])
    return [name for name in names if name in board.columns]
