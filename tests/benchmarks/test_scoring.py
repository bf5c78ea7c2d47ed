"""Scoring speed. The assertions are about equal results; the figures are printed, not asserted."""

import json
import subprocess
import sys
import time
import tracemalloc

import pytest

from metrics import load_labeler, score
from metrics.clinical.labelers import mentions, rules
from tests.metrics.oracle import coco_scores
from tests.support import made_up_reports

TEXT = ["bleu", "rouge", "cider"]


def sides(count):
    return made_up_reports(count, 0), made_up_reports(count, 1)


def test_text_metrics_on_4000(against):
    pair = sides(4000)
    ours, theirs = against(
        lambda: score(*pair, 0, protocol="none", metrics=TEXT), lambda: coco_scores(*pair)
    )
    assert {name: ours[name].value for name in theirs} == pytest.approx(theirs, abs=1e-9)


def test_the_whole_command_on_20000(against, tmp_path):
    pair = sides(20_000)
    for name, reports in zip(("a.txt", "b.txt"), pair, strict=True):
        (tmp_path / name).write_text("\n".join(reports))
    command = [sys.executable, "-m", "bench", "score", "a.txt", "--references", "b.txt", "--json"]
    output, theirs = against(
        lambda: subprocess.check_output([*command, "--metrics", ",".join(TEXT)], cwd=tmp_path),
        lambda: coco_scores(*pair),
    )
    ours = json.loads(output)["metrics"]
    assert {name: ours[name]["value"] for name in theirs} == pytest.approx(theirs, abs=1e-9)


def test_the_labeler_from_empty_caches(benchmark, report):
    reports = made_up_reports(10_000, 0)

    def label():
        rules._sentence_bits.cache_clear()
        mentions._word.cache_clear()
        return load_labeler().label(reports)

    assert len(benchmark.pedantic(label, rounds=3)) == len(set(reports))
    report(reports_per_second=len(reports) / benchmark.stats["median"])


def test_growth_from_30000_to_300000(benchmark, report):
    def cost(count):
        pair = sides(count)
        start = time.perf_counter()
        assert score(*pair, metrics=[*TEXT, "ce"]).samples == count
        seconds = time.perf_counter() - start
        tracemalloc.start()  # it slows what it watches, so memory gets a pass of its own
        score(*pair, metrics=[*TEXT, "ce"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak

    small, large = cost(30_000), benchmark.pedantic(lambda: cost(300_000), rounds=1)
    report(
        time_ratio=large[0] / small[0],
        memory_ratio=large[1] / small[1],
        seconds=large[0],
        peak_gb=large[1] / 1e9,
    )
