"""What `evaluate` does with the folders of a cross-validation."""

from contextlib import suppress
from dataclasses import replace

from bench.datasets.dataset import Dataset
from bench.progress import say
from bench.runs.folder import RunFolder
from bench.runs.folds import Fold, Pooled, divided
from bench.runs.rescore import rescore
from bench.runs.stored import DataSource
from leaderboards.record import Record, read_record
from metrics.base.errors import InputError
from metrics.core.signature import fingerprint, parts
from metrics.scorer import Scorer


def as_divided(
    folder: RunFolder, dataset: Dataset, source: DataSource
) -> tuple[Dataset, DataSource]:
    """Wherever they lie, the studies that a run was cross-validated on are divided as they were
    then. Their standard test split has studies that its models trained on."""
    record = folder.record()
    if record is None or not record.dataset.folds or isinstance(dataset, Fold | Pooled):
        return dataset, source
    count, fold = record.dataset.folds, record.dataset.fold
    with suppress(InputError):  # too few studies, so they are others
        found = divided(dataset, count, fold)
        if fingerprint(found.split("test").ids) == record.split_fingerprint:
            return found, replace(source, folds=count, fold=fold)
    return dataset, source


def rescore_pooled(
    folder: RunFolder, dataset: Dataset, source: DataSource, scorer: Scorer, or_skip: bool
) -> Record | None:
    """The pooled predictions, scored in another way. On other data it is an error, `or_skip`."""
    run = read_record(folder.result)
    if parts(scorer.signature).get("folds") == parts(run.signature).get("folds"):
        with folder.locked():
            return rescore(folder, run, dataset, source, scorer)
    reason = (
        f"{folder.path} was cross-validated on other studies or patients, and has no model of its "
        f"own; evaluate the folders of its folds, such as {folder.fold_folders()[0].path}"
    )
    if not or_skip:
        raise InputError(reason)
    say(f"note: left out: {reason}")
    return None
