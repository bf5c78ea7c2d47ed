"""Clinical efficacy as a metric."""

from typing import Any

from metrics.clinical import efficacy
from metrics.clinical.labels import unmentioned
from metrics.core.metric import Metric, Output
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic

_TITLES = {
    "ce_accuracy": "Accuracy",
    "ce_precision_macro": "Precision macro",
    "ce_recall_macro": "Recall macro",
    "ce_f1_macro": "F1 macro",
    "ce_f1_micro": "F1 micro",
    "ce13_f1_micro": "F1 findings",
    "roc_auc_macro": "ROC-AUC macro",
}
_HEADLINE = ("ce_f1_macro", "ce_f1_micro")


class ClinicalEfficacy(Metric):
    outputs = tuple(
        Output(name, _TITLES.get(name, ""), headline=name in _HEADLINE)
        for name in efficacy.clinical(unmentioned(1), unmentioned(1), 0).values()
    )
    undefined = "undefined: the references hold only one class"

    def statistic(self, pairs: Pairs) -> Statistic:
        return efficacy.clinical(pairs.prediction_labels, pairs.reference_labels, pairs.uncertain)

    def per_label(self, statistic: Statistic) -> dict[str, dict[str, Any]]:
        return efficacy.per_label(statistic)
