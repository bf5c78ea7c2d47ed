"""Clinical efficacy as a metric, against the references' labels or against a file's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from metrics.base.errors import InputError
from metrics.base.settings import Config, setting
from metrics.clinical import efficacy
from metrics.clinical.labels import LABELS, unmentioned
from metrics.clinical.recognition import check_readable
from metrics.clinical.reference_labels import Truth, read_label_file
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
_HEADLINE = ("ce_f1_macro", "ce_f1_micro", "ce13_f1_micro")


class ClinicalEfficacy(Metric):
    outputs = tuple(
        Output(name, _TITLES.get(name, ""), headline=name in _HEADLINE)
        for name in efficacy.clinical(unmentioned(1), unmentioned(1), 0).values()
    )
    version = 2
    undefined = "undefined: the references hold only one class, or none of this score's labels"

    def statistic(self, pairs: Pairs) -> Statistic:
        check_readable(pairs, truth_from_file=pairs.covered is not None)
        sides = pairs.prediction_labels, pairs.reference_labels
        return efficacy.clinical(*sides, pairs.uncertain, pairs.covered or LABELS)

    def per_label(self, statistic: Statistic) -> dict[str, dict[str, Any]]:
        return efficacy.per_label(statistic)


@dataclass(frozen=True)
class FileLabelsConfig(Config):
    file: str = setting("", "The true labels by study id, as --reference-labels takes them.")
    prefix: str = setting("labels", "What the names of its scores begin with, in place of ce.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {}  # the metric's signature has the file's labels, wherever the file lies


class FileLabels(Metric):
    """The same scores against a file's labels, so that a table can show both truths."""

    Config = FileLabelsConfig
    argument = "file"
    version = ClinicalEfficacy.version
    undefined = ClinicalEfficacy.undefined

    def __init__(self, config: FileLabelsConfig) -> None:
        super().__init__(config)
        if not config.file:
            raise InputError("the metric labels needs a file, as in labels:FILE")
        if not config.prefix.isidentifier():
            raise InputError(f"a prefix is one word, such as mesh, and not {config.prefix!r}")
        self._file, self._prefix = read_label_file(config.file), config.prefix
        self._truths: dict[tuple[str, ...], Truth] = {}
        self.outputs = [
            Output(self._name(o.name), o.title and f"{o.title} ({config.prefix})", True, o.headline)
            for o in ClinicalEfficacy.outputs
        ]

    @property
    def signature(self) -> str:
        return self._file.digest()

    def truth(self, ids: Sequence[str], studies: Sequence[str] | None) -> Truth:
        """The file's labels for these references, looked up once for all shuffles and systems."""
        key = tuple(ids) if studies is None else (*ids, *studies)
        if key not in self._truths:
            self._truths[key] = self._file.truth(ids, studies)
        return self._truths[key]

    def statistic(self, pairs: Pairs) -> Statistic:
        truth = self.truth(pairs.ids, pairs.studies)
        check_readable(pairs, truth_from_file=True)
        same = efficacy.clinical(
            pairs.prediction_labels, truth.labels, pairs.uncertain, truth.covered
        )
        return Statistic(
            same.rows, lambda total: {self._name(k): v for k, v in same.finish(total).items()}
        )

    def _name(self, name: str) -> str:
        return prefixed(name, self._prefix)


def prefixed(name: str, prefix: str) -> str:
    """What `FileLabels` calls the score that `ClinicalEfficacy` calls `name`."""
    return prefix + name.removeprefix("ce") if name.startswith("ce") else f"{prefix}_{name}"


def minor_scores(names: Collection[str]) -> set[str]:
    """The scores without a title, for each source of true labels that `names` has scores from."""
    prefixes = [name.removesuffix("13_f1_micro") for name in names if name.endswith("13_f1_micro")]
    untitled = [output.name for output in ClinicalEfficacy.outputs if not output.title]
    return {prefixed(name, prefix) for name in untitled for prefix in prefixes}
