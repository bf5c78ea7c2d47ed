"""Scoring speed. The assertions are about equal results; the figures are printed, not asserted."""

import json
import os
import re
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest

from metrics import score
from metrics.text import java
from metrics.text.protocols import tokenise_r2gen
from tests.metrics.oracle import coco_scores
from tests.support import IU, ROOT, made_up_reports, needs_java, needs_shared

TEXT = ["bleu", "rouge", "cider"]


def sides(count):
    return made_up_reports(count, 0), made_up_reports(count, 1)


def test_text_metrics_on_4000(against):
    pair = sides(4000)
    ours, theirs = against(
        lambda: score(*pair, 0, protocol="none", metrics=TEXT), lambda: coco_scores(*pair)
    )
    assert {name: ours[name].value for name in theirs} == pytest.approx(theirs, abs=1e-9)


# The least that a user of pycocoevalcap would write.
THEIR_SCRIPT = """
import json
from pycocoevalcap.meteor.meteor import Meteor
from tests.metrics.oracle import coco_scores

predictions, references = (open(name).read().split("\\n") for name in ("a.txt", "b.txt"))
sides = [{i: [text] for i, text in enumerate(texts)} for texts in (references, predictions)]
meteor = Meteor().compute_score(*sides)[0]
print(json.dumps(coco_scores(predictions, references) | {"meteor": meteor}))
"""


def measured(arguments, folder):
    """A Python command's JSON output, its CPU seconds, and the sum of its processes' peak MB."""
    path = f"{Path(java.executable()).parent}{os.pathsep}{os.environ['PATH']}"  # one Java for both
    own = {"PATH": path, "PYTHONPATH": str(ROOT), "BENCH_CACHE": str(folder / "cache")}
    before, peaks = sum(os.times()[2:4]), {}
    with (folder / "output").open("w") as output:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | own, stdout=output)
    while process.poll() is None:
        with suppress(OSError):  # a process may end at any moment
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in (process.pid, *children):
                status = Path(f"/proc/{pid}/status").read_text()
                if peak := re.search(r"VmHWM:\s+(\d+)", status):
                    peaks[pid] = int(peak[1]) * 1024 / 1e6
        time.sleep(0.02)
    assert process.returncode == 0
    seconds = sum(os.times()[2:4]) - before
    return json.loads((folder / "output").read_text()), seconds, sum(peaks.values())


def real_sides(count):
    """IU-Xray's reports, each paired with another study's."""
    splits = json.loads((IU / "annotation.json").read_text())
    reports = [record["report"] for name in ("test", "val", "train") for record in splits[name]]
    cleaned = tokenise_r2gen(reports[:count], iu=True)
    return cleaned[1:] + cleaned[:1], cleaned


@needs_java
@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.parametrize(
    ("make", "count"),
    [
        pytest.param(real_sides, 590, marks=needs_shared),
        pytest.param(real_sides, 2955, marks=needs_shared),
        (sides, 590),
        (sides, 4000),
    ],
)
def test_the_default_command(benchmark, report, tmp_path, make, count):
    """In CPU time. Ours also labels the reports and gives intervals."""
    for name, reports in zip(("a.txt", "b.txt"), make(count), strict=True):
        (tmp_path / name).write_text("\n".join(reports))
    command = ["-m", "bench", "score", "a.txt", "--references", "b.txt", "--json"]
    first, cold, cold_mb = measured(command, tmp_path)
    output, warm, warm_mb = benchmark.pedantic(lambda: measured(command, tmp_path), rounds=1)
    _, without, _ = measured([*command, "--metrics", "bleu,rouge,cider,ce"], tmp_path)
    theirs, their_seconds, their_mb = measured(["-c", THEIR_SCRIPT], tmp_path)
    assert output["metrics"] == first["metrics"]
    ours = {name: output["metrics"][name]["value"] for name in theirs}
    assert ours == pytest.approx(theirs, abs=1e-9)
    report(seconds=warm, times_without_meteor=warm / without, mb=warm_mb, cold_mb=cold_mb)
    report(times_faster=their_seconds / warm, cold_times_faster=their_seconds / cold)
    report(their_seconds=their_seconds, their_mb=their_mb)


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
