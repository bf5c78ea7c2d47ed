"""A cross-validation's one record, from the runs on its folds."""

from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean

from bench.runs.folder import source_of
from bench.runs.job import FOLDS, Job
from bench.runs.results import check_predictions
from leaderboards.record import SEEN, DatasetInfo, FoldRun, Record, Validation
from methods.interface import Prediction
from metrics.base.files import read_text
from metrics.base.storage import write_json, write_text
from metrics.clinical.labels import LABELS


def pool(job: Job) -> partial[Record]:
    """Write the pooled predictions, and return the record but for its scores. What is not given
    here, such as the hardware and the history, is the first fold's."""
    data, found, records, runs = job.workspace.data, {}, [], []
    for fold in job.folds:
        ids, record = fold.workspace.dataset.split("test").ids, fold.finished()
        assert record is not None
        table = fold.folder.read_probabilities(ids)
        for row, report in enumerate(check_predictions(fold.folder, ids)):
            own = None if table is None else dict(zip(LABELS, table[row], strict=True))
            found[ids[row]] = Prediction(report, own)
        records.append(record)
        runs.append(FoldRun(f"{FOLDS}/{fold.folder.path.name}", record.distinct_reports))
    write_json(job.folder.source, asdict(source_of(data.dataset, data.path)))
    job.folder.write_predictions(job.scorer.ids, [found[study] for study in job.scorer.ids])

    if all(fold.folder.answers.exists() for fold in job.folds):
        write_text(job.folder.answers, "".join(read_text(f.folder.answers) for f in job.folds))

    seconds: Counter[str] = Counter()
    for record in records:
        seconds.update(record.timings)
    details = {
        key: value
        for key, value in records[0].details.items()
        if all(record.details.get(key) == value for record in records)
    }
    # The models' sizes differ with their vocabularies.
    if sizes := [size for record in records if (size := record.details.get("parameters"))]:
        details["parameters"] = round(fmean(sizes))
    if seen := sum(record.details.get(SEEN, 0) for record in records):
        details[SEEN] = seen
    return partial(
        replace,
        records[0],
        experiment=job.key,
        dataset=DatasetInfo(**data.dataset.describe()),
        fold_runs=runs,
        validation=Validation(),
        details=details,
        timings={key: round(value, 2) for key, value in seconds.items()},
    )
