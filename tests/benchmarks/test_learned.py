"""BERTScore beside its makers' package, and its memory as the reports grow."""

import json
import random
import subprocess
import sys
import time

import pytest

from metrics import Scorer
from metrics.base import hub
from metrics.learned import base
from metrics.learned.bertscore import DEFAULT_MODEL
from tests.metrics.learned.models import write_bert
from tests.metrics.learned.test_bertscore import needs_weights
from tests.support import SHARED, made_up_reports, needs_shared, read_csv

STUDIES = 100
PEAK = """
import json, resource, sys, metrics
reports = json.load(open(sys.argv[1]))
half = len(reports) // 2
assert metrics.score(reports[:half], reports[half:], 0, metrics=sys.argv[2])["bertscore_f1"].value
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def five_systems(annotation, kind):
    """Two published models and three that copy training reports, or five that never repeat one."""
    training = sorted({row["report"] for row in annotation["train"]})
    drawn = random.Random(0).sample(training, 5 * STUDIES)
    varied = [drawn[start::5] for start in range(5)]
    if kind == "all distinct":
        return varied
    published = [
        [row["report"] for row in read_csv(SHARED / "predictions" / "cvt2distilgpt2.csv")],
        (SHARED / "predictions" / "aamn_res.csv").read_text().splitlines(),
    ]
    studies = [random.Random(seed).choices(annotation["train"], k=STUDIES) for seed in range(3)]
    copied = [[row["report"] for row in rows] for rows in studies]
    return [reports[:STUDIES] for reports in published] + copied


@needs_weights
@needs_shared
@pytest.mark.parametrize("kind", ["two published", "all distinct"])
def test_five_systems_beside_bert_score(benchmark, report, annotation, tmp_path, monkeypatch, kind):
    """Each loads its model once, and ours starts with an empty cache. Times are CPU seconds."""
    import bert_score
    from transformers import AutoModel, AutoTokenizer

    monkeypatch.setenv("BENCH_CACHE", str(tmp_path))
    references = [row["report"] for row in annotation["test"][:STUDIES]]
    first, *others = systems = five_systems(annotation, kind)
    folder = str(hub.model_folder(DEFAULT_MODEL))
    AutoModel.from_pretrained(folder)  # or whichever comes first would pay for its imports

    def ours():
        base._in_use.clear()
        scorer = Scorer(references, metrics="bertscore:rescale=false")
        rows = scorer.compare(first, {str(n): reports for n, reports in enumerate(others)})
        return [rows[0].baseline_value, *(row.system_value for row in rows)]

    def theirs():
        scorer = bert_score.BERTScorer(folder, num_layers=5, device="cpu")
        # Under transformers 5 the package loses RoBERTa's leading space, which moves its scores.
        scorer._tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
        return [scorer.score(reports, references)[2].mean().item() for reports in systems]

    def timed(work):
        start = time.process_time()
        return work(), time.process_time() - start

    found, seconds = benchmark.pedantic(timed, (ours,))
    (expected, baseline), (_, again) = timed(theirs), timed(ours)
    assert found == pytest.approx(expected, abs=1e-4)
    report(
        cpu_seconds=seconds,
        baseline_cpu_seconds=baseline,
        times_faster=baseline / seconds,
        cached_cpu_seconds=again,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is in Linux's units")
def test_memory_at_40_000_reports(benchmark, report, tmp_path, monkeypatch):
    """With a small model, whose vectors for these reports would take about 500 MB."""
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path))
    write_bert(tmp_path / "model", layers=1)

    def peak(count):
        (tmp_path / "reports.json").write_text(json.dumps(made_up_reports(count, count)))
        spec = f"bertscore:{tmp_path / 'model'},rescale=false"
        command = [sys.executable, "-c", PEAK, str(tmp_path / "reports.json"), spec]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)

    small, large = peak(4000), benchmark.pedantic(peak, (40_000,))
    report(megabytes_at_4000=small, megabytes_at_40000=large, ratio=large / small)
    assert large < 1.15 * small
