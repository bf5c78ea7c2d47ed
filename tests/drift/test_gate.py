"""The main command as a user runs it, and the drift gate on the committed baselines."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from methods.neural.network import Network
from tests.support import results

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
# The baseline's instructions. Training amplifies the rounding of others past the tolerance.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@pytest.fixture(scope="module")
def main_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("main")
    command = [sys.executable, "-m", "bench", "run", "--methods", "dcl,kb_align"]
    own = AVX2 | {"HF_HUB_OFFLINE": "1", "BENCH_CACHE": str(folder / "cache")}
    subprocess.run(command, cwd=folder, env=os.environ | own, check=True)
    return folder / "runs"


@pytest.fixture
def check(bench, tmp_path):
    def call(runs, name, status):
        baseline = json.loads((HERE / name).read_text())
        (tmp_path / name).write_text(json.dumps(baseline))
        return bench("check", runs, "--baseline", name, status=status).out

    return call


def rescore(bench):
    bench("score", HERE / "predictions.jsonl", "--dataset", "phantom", "--name", "fixed")


def test_both_methods_read_the_findings_from_the_pictures(main_run):
    records = {record["method"]: record for record in results(main_run)}
    for name in ("dcl", "kb_align"):
        f1, shuffled = (records[name][k]["ce_f1_micro"]["value"] for k in ("metrics", "shuffled"))
        assert f1 >= 0.8
        assert f1 - shuffled >= 0.25


def test_retraining_has_not_drifted(check, main_run):
    assert "No drift" in check(main_run, "retrained.json", 0)


def test_rescoring_has_not_drifted(bench, check):
    rescore(bench)
    assert "No drift" in check("runs", "rescored.json", 0)


def test_a_fault_in_a_metric_is_caught(bench, check, monkeypatch):
    monkeypatch.setattr("metrics.text.ngrams._BETA_SQUARED", 1.2001**2)
    rescore(bench)
    shown = check("runs", "rescored.json", 1)
    assert "Drift: 1 of" in shown
    assert "rouge_l" in shown


def test_a_model_that_ignores_the_image_is_caught(bench, check, main_run, monkeypatch):
    shutil.copytree(main_run, "runs", ignore=shutil.ignore_patterns("kb_align-*"))
    monkeypatch.setattr(Network, "features", lambda self, x: self.encoder(torch.zeros_like(x)))
    bench("run", "--methods", "kb_align")
    moved = [line.split()[1:4] for line in check("runs", "retrained.json", 1).splitlines()]
    assert ["kb_align", "(tiny)", "ce_f1_micro"] in moved
    assert not any("dcl" in line for line in moved)
