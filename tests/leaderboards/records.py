"""Real records of made-up systems, from good to constant."""

from dataclasses import replace
from functools import cache

from bench.datasets.phantom import phantom
from bench.runs.results import scored_fields
from leaderboards.record import DatasetInfo, Record
from metrics.base.storage import write_json
from tests.support import ROOT

DATASET = phantom((40, 4, 60))
METRICS = ["bleu", "rouge", "cider", "ce", f"{ROOT}/docs/examples/length.py:LengthError"]
AWKWARD = "=<script>window.ran=1</script> a_b _c_ 5% x|y $z$ & [q]{r}#~^\\"


def record(method, right, seed=0, protocol=None, dataset="phantom", finds=False):
    return replace(_record(method, right, protocol, dataset, finds), seed=seed)


@cache
def _record(method, right, protocol, dataset, finds):
    """A system that gets the first `right` reports right and says one thing for the rest, or
    with `finds`, one that always states the same finding."""
    scorer = DATASET.scorer("test", metrics=METRICS, protocol=protocol, labeler="builtin:chexpert")
    reports = scorer.raw[:right] + DATASET.splits["train"].reports[:1] * (60 - right)
    if finds:
        reports = ["There is cardiomegaly."] * 60
    return Record(
        method=method,
        experiment=method.encode().hex() + "f" * finds,
        overrides={"select": "findings"} if finds else {},
        preset="tiny",
        dataset=DatasetInfo(**DATASET.describe() | {"name": dataset}),
        details={"parameters": 2_500_000},
        timings={"train_seconds": 75.0},
        hardware={"device": "cpu"},
        history=[{"epoch": 1, "loss": 2.0, "val_cider": 0.3}],
        **scored_fields(scorer, reports, scorer.score(reports)),
    )


def seeds(method, *rights, **options):
    return [record(method, right, seed, **options) for seed, right in enumerate(rights)]


def field():
    return [
        record("constant", 0),
        *seeds("weak", 1, 1),
        *seeds("good", 40, 41, 42),
        *seeds(AWKWARD, 25, 25),
    ]


def without_findings_resamples(each):
    """As if findings F1 were no headline score."""
    kept = {name: values for name, values in each.replicates.items() if name != "ce13_f1_micro"}
    return replace(each, replicates=kept)


def write(records, folder):
    for number, each in enumerate(records):
        write_json(folder / str(number) / "result.json", each.as_json())
    return folder
