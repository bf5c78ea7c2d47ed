"""The numbers printed in papers and by ReXrank. They are quoted, never ranked with ours."""

import csv
from functools import cache
from importlib.resources import files

SOURCES = {
    "DCL": "Li et al., CVPR 2023",
    "M2KT": "Yang et al., 2022 preprint of their Medical Image Analysis article",
    "PromptMRG": "Jin et al., AAAI 2024",
}
COUNTERPARTS = {
    "r2gen_cmn": ("DCL", "CMN"),
    "m2tr": ("DCL", "M2TR"),
    "show_tell": ("M2KT", "S&T"),
    "show_attend_tell": ("M2KT", "SA&T"),
    "adaptive_attention": ("M2KT", "AdaAtt"),
    "top_down": ("DCL", "TopDown"),
    "contrastive_attention": ("DCL", "CA"),
    "cmcl": ("DCL", "CMCL"),
    "prompt_mrg": ("PromptMRG", "PromptMRG"),
}
"""For each baseline that runs here, the paper that prints its figures, and its name there."""
REXRANK = "ReXrank's IU-Xray leaderboard for findings, 2025-09-05"
REXRANK_TITLES = {
    "radcliq_v1_inverse": "1/RadCliQ-v1",
    "sentence_bleu_2": "Sentence BLEU-2",
    "bertscore_f1": "BERTScore",
    "sembscore": "SembScore",
    "radgraph_yu": "RadGraph (Yu et al.)",
    "ratescore": "RaTEScore",
    "green": "GREEN",
}
# Neither paper says how its clinical scores are averaged; macro is the likeliest.
_METRICS = {
    "CE-Accuracy": "ce_accuracy",
    "CE-Precision": "ce_precision_macro",
    "CE-Recall": "ce_recall_macro",
    "CE-F1": "ce_f1_macro",
}


@cache
def _figures() -> dict[tuple[str, int, str, str], dict[str, float]]:
    found: dict[tuple[str, int, str, str], dict[str, float]] = {}
    text = files("leaderboards").joinpath("published.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        metric = _METRICS.get(row["metric"], row["metric"].lower().replace("-", "_"))
        key = (row["paper"], int(row["table"]), row["dataset"], row["method"])
        found.setdefault(key, {})[metric] = float(row["value"])
    return found


def published(paper: str, table: int, dataset: str, row: str) -> dict[str, float]:
    """One row of one paper's table, by our metric names; empty if the paper has none."""
    return dict(_figures().get((paper, table, dataset, row), {}))


def rexrank_rows() -> dict[str, dict[str, float]]:
    """Each model's figures in `REXRANK`, by our metric names, with the best RadCliQ first."""
    text = files("leaderboards").joinpath("rexrank.csv").read_text(encoding="utf-8")
    return {
        row["model"]: {name: float(value) for name, value in row.items() if name != "model"}
        for row in csv.DictReader(text.splitlines())
    }
