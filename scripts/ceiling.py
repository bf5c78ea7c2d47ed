"""What limits `guided` at `compact`: a table of its variants, cross-validated on IU-Xray.

    python -m scripts.ceiling IU_XRAY NLMCXR_reports.tgz

The folds divide the training split. The validation split sets each threshold, as it does in a run,
and the test split is not used.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from bench import load_dataset
from bench.datasets.inputs import given
from methods.interface import Prediction, Runtime, Studies, Task
from methods.models.retrieval.consensus import Guided, GuidedConfig
from methods.vision.frontal import chosen_views
from methods.wording import STATEMENTS, rewrite
from metrics import LABELS, Scorer, load_labeler
from metrics.base.cache import cache_folder
from metrics.clinical.labels import present

_SCORES = {"ce13_f1_micro": "F1 findings", "cider": "CIDEr", "finding_score": "Finding score"}


@dataclass(frozen=True)
class Variant:
    settings: Mapping[str, Any] = field(default_factory=dict)
    step: int = 1
    """It trains on every `step`-th study."""
    view: str = "all"
    is_shuffled: bool = False
    """Whether each tested study keeps its indication and gets another's images."""
    is_told: bool = False
    """Whether the true labels stand in for the classifier."""


VARIANTS = {
    "compact": Variant(),
    "true-labels": Variant(is_told=True),
    "shuffled": Variant(is_shuffled=True),
    "half": Variant(step=2),
    "quarter": Variant(step=4),
    "frontal": Variant(view="frontal"),
    "logistic": Variant({"classifier": "logistic"}),
    "indication": Variant({"indication_share": 0.3}),
    "indication-shuffled": Variant({"indication_share": 0.3}, is_shuffled=True),
    "indication-alone": Variant({"indication_share": 1}),
    "144-pixels": Variant({"image_size": 144}),
    "last-layer": Variant({"layers": "", "image_size": 144}),
    "tuned": Variant({"tuned_encoder": "timm/resnet18.a1_in1k"}),
    "dinov2": Variant({"encoder": "facebook/dinov2-small", "layers": "", "image_size": 224}),
}


def part(task: Task, rows: NDArray[np.int64], view: str) -> Task:
    """The task with only these training studies, and these views."""
    columns: dict[str, Any] = {
        name: [getattr(task, name)[row] for row in rows]
        for name in ("ids", "study_ids", "reports", "raw_reports")
    }
    return replace(
        task,
        studies=chosen_views(task.studies.take(rows), view),
        validation=chosen_views(task.validation, view),
        labels=task.labels[rows],
        **columns,
    )


def held_out(
    task: Task, variant: Variant, folds: Sequence[NDArray[np.int64]], runtime: Runtime
) -> Iterator[Prediction]:
    """Each fold's predictions, from a model that was trained on the other studies."""
    config = GuidedConfig.parse({**Guided.preset("compact", "iu_xray"), **variant.settings})
    method = Guided(config, runtime)
    for fold in folds:
        rows = np.setdiff1d(np.arange(len(task.ids)), fold)[:: variant.step]
        with TemporaryDirectory() as scratch:
            method.train(replace(part(task, rows, variant.view), scratch=Path(scratch)))
        studies: Studies = part(task, fold, variant.view).studies
        if variant.is_shuffled:
            studies = replace(studies, views=np.roll(studies.views, 1, axis=0))
        predictions = method.generate(studies)
        yield from map(told, predictions, task.labels[fold]) if variant.is_told else predictions


def told(prediction: Prediction, labels: NDArray[np.bool_]) -> Prediction:
    """The same retrieved report, edited to state the true findings."""
    truth = dict(zip(LABELS, labels.astype(float), strict=True))
    wanted = {name: options[0] for name, options in STATEMENTS.items() if truth[name]}
    return Prediction(rewrite((prediction.evidence or {})["edited from"], wanted), truth)


def weighted_auc(predictions: Sequence[Prediction], labels: NDArray[np.bool_]) -> float:
    """The mean of the findings' areas under the ROC curve, weighted by their cases."""
    chances = np.array([list((each.probabilities or {}).values()) for each in predictions])
    seen = np.flatnonzero(labels[:, 1:].any(0)) + 1
    return roc_auc_score(labels[:, seen], chances[:, seen], average="weighted")


def read_task(folder: Path, reports: Path, runtime: Runtime) -> Task:
    dataset = load_dataset(f"iu_xray:reports={reports}", folder)
    rows, inputs = dataset.split("train"), {"pixels", "indication"}
    return Task(
        studies=given(dataset, "train", inputs, runtime),
        ids=rows.ids,
        study_ids=rows.study_ids,
        reports=dataset.tokenised,
        raw_reports=rows.reports,
        labels=present(load_labeler().label(rows.reports)),
        validation=given(dataset, "val", inputs, runtime),
        score=lambda reports: {},
        seed=0,
        scratch=Path(),
        log=lambda history: None,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="IU-Xray, in R2Gen's layout")
    parser.add_argument("reports", type=Path, help="NLMCXR_reports.tgz, for the indications")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--folds", type=int, choices=range(2, 11), default=3)
    parser.add_argument("--first-fold", action="store_true", help="test only the first fold")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    runtime = Runtime(arguments.device, cache_folder())
    task = read_task(arguments.folder, arguments.reports, runtime)
    starts = range(1 if arguments.first_fold else arguments.folds)
    folds = [np.arange(start, len(task.ids), arguments.folds) for start in starts]
    tested = part(task, np.concatenate(folds), "all")
    metrics = ("cider", "ce", "finding_errors")
    scorer = Scorer(tested.raw_reports, metrics=metrics, training=task.reports)
    print(f"| Variant | AUC | {' | '.join(_SCORES.values())} |\n|---|--:|--:|--:|--:|")
    for name in arguments.variants:
        predictions = list(held_out(task, VARIANTS[name], folds, runtime))
        scores = scorer.score([each.report for each in predictions], resamples=0).metrics
        values = [weighted_auc(predictions, tested.labels), *(scores[key].value for key in _SCORES)]
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


if __name__ == "__main__":
    main()
