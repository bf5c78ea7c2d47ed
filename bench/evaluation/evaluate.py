"""A trained model on any dataset's split: its own, scored in another way, or another's."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.datasets.dataset import Dataset
from bench.datasets.inputs import given, image_checksums, inputs_digest
from bench.progress import say, warn
from bench.runs.folder import RunFolder
from bench.runs.predict import load_method, predict
from bench.runs.rescore import rescore
from bench.runs.score import current_record, score
from bench.runs.stored import DataSource
from leaderboards.record import DatasetInfo, Record, TrainedOn
from methods.interface import Method, Runtime, Studies
from metrics.base.errors import InputError
from metrics.base.storage import digest, load_arrays, write_json
from metrics.core.signature import fingerprint
from metrics.scorer import Scorer


def evaluate_run(
    folder: RunFolder,
    dataset: Dataset,
    source: DataSource,
    scorer: Scorer,
    runtime: Runtime,
    plug_in: str | type[Method] | None,
) -> Record:
    """The record of the run's model on `source.split` of `dataset`, made if it is not there yet."""
    config, run = folder.read_config(), folder.record()
    if run is None:
        raise InputError(f"{folder.path} has not finished; repeat its command to resume")
    studies_of = partial(
        given, dataset, inputs=config.inputs, runtime=runtime, version=config.image_version
    )
    studies = studies_of(source.split)
    own_test = studies if source.split == "test" else studies_of("test")
    if config.test_images is None:
        is_own = source.dataset == config.dataset and config.is_at(source.data)
    else:
        is_own = inputs_digest(own_test) == config.test_images
    is_own_test = is_own and source.split == "test"
    with folder.locked():
        if (
            is_own_test
            and fingerprint(scorer.ids) == run.split_fingerprint
            and folder.predictions.exists()
        ):
            return rescore(folder, run, dataset, source, scorer)
        # The images are in no signature, so they name the folder, and the row if they are new.
        inputs = digest(scorer.ids, inputs_digest(studies))[:8]
        target = folder.evaluation(dataset.name, source.split, inputs, digest(scorer.signature)[:6])
        if record := current_record(target, scorer):
            return record
        changes: dict[str, object] = {"dataset": DatasetInfo(**dataset.describe(source.split))}
        if not is_own:
            name = config.data and Path(config.data).name
            trained_on = TrainedOn(**asdict(run.dataset), source=name)
            changes["trained_on"] = replace(trained_on, split="train")
            changes["experiment"] = digest(run.experiment, inputs)[:10]
        if seen := _seen_in_training(folder, studies):
            warn(f"{seen:,} of these {len(studies):,} studies have an image that was trained on")
            changes["details"] = run.details | {"studies_seen_in_training": seen}
        write_json(target.source, asdict(source))
        if not target.predictions.exists():
            alike = target.path.name.rpartition("-")[0]
            if earlier := next(folder.evaluations.glob(f"{alike}-*/predictions.jsonl"), None):
                target.copy_predictions(RunFolder(earlier.parent))
            else:
                method = load_method(folder, plug_in, runtime)
                predictions = predict(method, _with_views(studies, config.views), target.unfinished)
                target.write_predictions(scorer.ids, predictions)
        return score(target, scorer, partial(replace, run, **changes))


def _with_views(studies: Studies, views: int) -> Studies:
    """As many images of each study as the model was trained on: the first ones, or some twice."""
    present = studies.views.shape[1]
    if present != views and len(studies.pixels):
        say(f"note: this model takes {views} images of a study, and these studies have {present}")
    return replace(studies, views=studies.views[:, np.arange(views) % present])


def _seen_in_training(folder: RunFolder, studies: Studies) -> int:
    if not folder.training_images.exists():
        return 0
    known = load_arrays(folder.training_images)["checksums"]
    return int(np.isin(image_checksums(studies), known).any(1).sum())
