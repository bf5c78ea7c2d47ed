"""A dataset of MIMIC-CXR's size, made up. The largest case needs 25 GB of disk for its cache."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from tests.benchmarks.watcher import watch
from tests.support import made_up_reports

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def write_dataset(folder, training, held_out):
    """Every record has a file of its own, hard-linked to one of 256 pictures. As in MIMIC-CXR,
    there are about 1.6 images to a study."""
    random, count = np.random.default_rng(0), training + sum(held_out)
    reports = [r.capitalize().replace(" .", ".") for r in made_up_reports(count * 5 // 8 + 1, 0)]
    records = []
    for row in range(count):
        path = folder / "images" / f"p{row // 1000}" / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        if row < 256:
            Image.fromarray(random.integers(256, size=(16, 16), dtype=np.uint8)).save(path)
        else:
            os.link(folder / "images" / "p0" / f"{row % 256}.png", path)
        study, image = row * 5 // 8, f"{path.parent.name}/{path.name}"
        ids = {"id": str(row), "study_id": study, "subject_id": study // 3}
        records.append(ids | {"report": reports[study], "image_path": [image]})
    parts = np.split(np.array(records), [training, training + held_out[0]])
    content = dict(zip(("train", "val", "test"), map(list, parts), strict=True))
    (folder / "annotation.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def measure(tmp_path):
    def call(until, data, method, *settings):
        return watch(tmp_path, until, "mimic_cxr", data, method, *settings)

    yield call
    shutil.rmtree(tmp_path)


def test_start_up_with_370000_records(measure, benchmark, report, tmp_path):
    data = write_dataset(tmp_path / "data", 370_000 - 8_150, (2_991, 5_159))
    cold, cold_gb, _ = measure("start", data, "dcl")
    seconds, own_gb, cpu = benchmark.pedantic(lambda: measure("start", data, "dcl"), rounds=1)
    *_, unchecked_cpu = measure("unchecked start", data, "dcl")
    assert sum(path.stat().st_size for path in tmp_path.glob("cache/images/*.u8")) == 370_000 << 16
    report(cold_seconds=cold, cold_gb=cold_gb, cached_seconds=seconds, cached_gb=own_gb)
    report(cpu_with_checks_over_without=cpu / unchecked_cpu)


@pytest.mark.parametrize("method", ["kb_align", "guided"])
def test_cost_per_study_from_3000_to_30000(measure, benchmark, report, tmp_path, method):
    """A whole run from a cold cache, minus the fixed cost of a run on 100 studies."""

    def cost(count):
        data = write_dataset(tmp_path / str(count), count, (50, 50))
        # The made-up rare words stay <unk>, or the vocabulary would grow with the count.
        settings = ["--set=epochs=1", f"--set=min_count={count // 20}"] * (method == "kb_align")
        found = measure("end", data, method, *settings)
        assert len(list(tmp_path.glob("runs/*/result.json"))) == 1
        return found

    fixed, small = cost(100), cost(3000)
    large = benchmark.pedantic(lambda: cost(30_000), rounds=1)
    each = [1000 * (c[0] - fixed[0]) / (n - 100) for c, n in ((small, 3000), (large, 30_000))]
    report(ms_at_3000=each[0], ms_at_30000=each[1], gb_at_3000=small[1], gb_at_30000=large[1])
