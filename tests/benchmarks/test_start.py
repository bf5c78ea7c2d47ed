"""A warm start on each large release. Each needs up to 6 GB of disk while it runs."""

import shutil
import sys

import pytest

from tests.benchmarks import releases
from tests.benchmarks.watcher import watch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")

# With the target that keeps the most rows, where the default keeps few.
RELEASES = {
    "mimic_cxr": releases.physionet,
    "chexpert_plus:sections=findings+impression": releases.chexpert_plus,
    "rexgradient": releases.rexgradient,
}


@pytest.mark.parametrize("dataset", RELEASES)
def test_a_warm_start(benchmark, report, tmp_path, request, dataset):
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    RELEASES[dataset](data := tmp_path / "data")
    watch(tmp_path, "blank start", dataset, data, "kb_align")
    seconds, gb, cpu = benchmark.pedantic(
        lambda: watch(tmp_path, "start", dataset, data, "kb_align"), rounds=1
    )
    images = sum(path.stat().st_size for path in tmp_path.glob("cache/images/*.u8")) >> 16
    assert images > 220_000
    report(images=images, seconds=seconds, cpu_seconds=cpu, gb=gb)
