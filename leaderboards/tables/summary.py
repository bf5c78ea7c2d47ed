"""Tables for one system's scores, and for the differences between systems."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from leaderboards.tables.table import Cell, Table, interval_text, number_cell
from metrics.clinical.efficacy import FINDINGS_F1
from metrics.clinical.errors import FINDING_SCORE, KINDS
from metrics.core.estimate import FEW_STUDIES, FEWEST_STUDIES, LEVEL
from metrics.core.prose import restore_prose
from metrics.core.scores import Column, Difference, Scores
from metrics.registry import DEFAULT

if TYPE_CHECKING:
    from metrics.constant import Constant

DIFFERENCE_COLUMNS = [
    *("System", "Metric", "Baseline", "Value", "Difference", "95%"),
    *("p", "Holm p", "Detectable"),
]
_LEADING = (FINDING_SCORE, FINDINGS_F1, "bleu_4", "rouge_l", "cider")
_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "roc_auc": "ROC-AUC"}


def score_tables(
    title: str, scores: Scores, constants: Mapping[str, "Constant"], notes: Sequence[str]
) -> list[Table]:
    """A few scores beside the best constant reports, the errors, all scores, and each label's."""
    asked = [
        k for k, each in scores.outputs.items() if each.headline and each.metric not in DEFAULT
    ]
    leading = [name for name in _LEADING if name in scores.outputs] + asked
    rows = []
    for name in leading or scores.outputs:
        score = scores[name]
        row = [Cell(scores.outputs[name].title), number_cell(score.value)]
        row.append(Cell(interval_text(score.low, score.high)))
        if constant := constants.get(name):
            lead = constant.lead
            row += [number_cell(constant.value), number_cell(lead.value, "+z.3f")]
            row.append(Cell(interval_text(lead.low, lead.high)))
        elif constants:
            row += [Cell("")] * 3
        rows.append(row)
    columns = ["Score", "Value", "95%", *(["Constant", "Lead over it", "95%"] if constants else [])]
    count = f"{scores.samples:,} reports, {scores.distinct_reports:,} distinct."
    tables = [Table(f"Against {title}", columns, rows, [count, *notes])]
    if any(each.metric == "finding_errors" for each in scores.outputs.values()):
        rows = [_error_cells(name, scores) for name in (*KINDS, "finding_errors")]
        tables.append(Table("Errors", ["Kind", "Count", "Per report", "95%"], rows))

    rows = [
        [Cell(name), number_cell(score.value, ".6f"), Cell(interval_text(score.low, score.high))]
        for name, score in scores.metrics.items()
    ]
    signature = f"Signature: {scores.signature}"
    tables.append(Table("All scores", ["Metric", "Value", "95%"], rows, [signature]))
    if scores.per_label:
        rows = [_label_cells(label, values) for label, values in scores.per_label.items()]
        tables.append(Table("By label", ["Label", "Positives", *_RATES.values()], rows))
    return tables


def _error_cells(name: str, scores: Scores) -> list[Cell]:
    score = scores[name]
    count = None if score.value is None else round(score.value * scores.samples)
    rate = number_cell(score.value), Cell(interval_text(score.low, score.high))
    return [Cell(KINDS.get(name, "All")), number_cell(count, "d"), *rate]


def _label_cells(label: str, values: Mapping[str, float | None]) -> list[Cell]:
    occurs = values["support"] or values["accuracy"] != 1
    rates = [number_cell(values[rate] if occurs else None) for rate in _RATES]
    return [Cell(label), number_cell(values["support"], "d"), *rates]


def constant_notes(scores: Scores, constants: Mapping[str, "Constant"], chosen: str) -> list[str]:
    """What the constants are. `chosen` says on which reports they were chosen."""
    titles: dict[str, list[str]] = {}
    for name, constant in constants.items():
        titles.setdefault(constant.report, []).append(scores.outputs[name].title)
    return [
        f"Constant is one report for every study, with no image: the best on {chosen}.",
        *(f'  For {", ".join(own)}: "{restore_prose(text)}"' for text, own in titles.items()),
    ]


def difference_row(row: Difference) -> list[Cell]:
    return [
        Cell(row.system),
        Cell(row.metric),
        number_cell(row.baseline_value),
        number_cell(row.system_value),
        number_cell(row.difference, "+z.3f"),
        Cell(interval_text(row.low, row.high)),
        _p_cell(row.p),
        _p_cell(row.p_holm),
        number_cell(row.detectable or None),  # a difference that never varies says nothing of power
    ]


def _p_cell(p: float | None) -> Cell:
    return Cell("<0.0001", p) if p is not None and p < 0.0001 else number_cell(p, ".4f")


def difference_notes(differences: Sequence[Difference]) -> list[str]:
    notes = []
    if tested := sum(row.p is not None for row in differences):
        notes += [
            "p is from a paired t test over the studies and any seeds. "
            f"Holm's correction covers all {tested} tests.",
            "Detectable is the smallest true difference that would be found 4 times in 5. "
            "A difference that is not significant may still be as large as that.",
        ]
    if any(row.no_verdict == FEW_STUDIES for row in differences):
        notes.append(f"Fewer than {FEWEST_STUDIES} studies or patients give no verdict.")
    return notes


def difference_tables(
    title: str,
    baseline: str,
    differences: Sequence[Difference],
    outputs: Mapping[str, Column],
    notes: Sequence[str],
) -> list[Table]:
    """One for each system. They are one family of tests, so the notes follow the last."""
    tables = []
    for system in dict.fromkeys(row.system for row in differences):
        own = [row for row in differences if row.system == system]
        rows = [[*difference_row(row)[1:], Cell(_verdict(row, outputs))] for row in own]
        sides = _side(system, own[0].system_seeds), _side(baseline, own[0].baseline_seeds)
        heading = f"{sides[0]} compared with {sides[1]}, on {title}"
        tables.append(Table(heading, [*DIFFERENCE_COLUMNS[1:], "Verdict"], rows))
    tables[-1].notes.extend([*difference_notes(differences), *notes])
    return tables


def _side(name: str, seeds: int | None) -> str:
    return name if seeds is None else f"{name} ({seeds} seed{'s' * (seeds > 1)})"


def _verdict(row: Difference, outputs: Mapping[str, Column]) -> str:
    if row.p_holm is None:
        return f"none: {row.no_verdict}"
    if row.low == row.high == 0:
        return "identical here"
    if row.p_holm > LEVEL:
        return "not significant"
    word = "better" if (row.difference > 0) == outputs[row.metric].higher_is_better else "worse"
    return word if row.system_seeds else f"these reports are {word}"
