"""Real records of made-up systems, from good to constant."""

from dataclasses import replace
from functools import cache

from bench.datasets.phantom.studies import phantom
from leaderboards.record import DatasetInfo, Record
from leaderboards.scored import scored_fields
from metrics.base.storage import write_json
from tests.support import ROOT

DATASET = phantom((40, 4, 60))
METRICS = ["bleu", "rouge", "cider", "ce", f"{ROOT}/docs/examples/length.py:LengthError"]
AWKWARD = "=<script>window.ran=1</script> a_b _c_ 5% x|y $z$ & [q]{r}#~^\\"


@cache
def record(method, right, seed=0, protocol=None, dataset="phantom"):
    """A system that gets the first `right` reports right and says one thing for the rest."""
    scorer = DATASET.scorer("test", metrics=METRICS, protocol=protocol, labeler="builtin:chexpert")
    reports = scorer.raw[:right] + DATASET.splits["train"].reports[:1] * (60 - right)
    return Record(
        method=method,
        seed=seed,
        experiment=method.encode().hex(),
        preset="tiny",
        dataset=DatasetInfo(**DATASET.describe() | {"name": dataset}),
        details={"parameters": 2_500_000},
        timings={"train_seconds": 75.0},
        hardware={"device": "cpu"},
        history=[{"epoch": 1, "loss": 2.0, "val_cider": 0.3}],
        **scored_fields(scorer, reports, scorer.score(reports)),
    )


def field():
    return [
        record("constant", 0),
        record("weak", 1),
        record("good", 40),
        record("good", 50, seed=1),
        record(AWKWARD, 25),
    ]


def without_findings_resamples(each):
    """As records were written before findings F1 was a headline score."""
    kept = {name: values for name, values in each.replicates.items() if name != "ce13_f1_micro"}
    return replace(each, replicates=kept)


def write(records, folder):
    for number, each in enumerate(records):
        write_json(folder / str(number) / "result.json", each.as_json())
    return folder
