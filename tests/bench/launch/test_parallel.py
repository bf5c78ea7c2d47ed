"""One run on two processes, and many runs side by side."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from bench.cli.running import parse_parameters
from bench.launch import slurm
from bench.launch.worker import JobFile, Worker
from bench.runs.machine import usable_cores
from tests.support import results, write_annotation

QUICK = ["--preset", "tiny", "--set", "max_length=12", "--set", "epochs=2", "--no-constant"]
# Each rank writes down its own copy of the network. 21 studies leave the last batch uneven.
WITNESS = """
import atexit, os
from pathlib import Path
from safetensors.torch import save_file
from methods.registry import find

def note_threads():
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    Path(f"threads-{os.environ['RANK']}").write_text("".join(names))

if "RANK" in os.environ:
    atexit.register(note_threads)

class Witness:
    def build(self, encoder):
        network = super().build(encoder)
        network.end_epoch = lambda batches: save_file(
            {name: value.contiguous() for name, value in network.state_dict().items()},
            f"{type(self).__name__}-{os.environ['RANK']}.safetensors",
        )
        return network

class Graph(Witness, find("dcl").cls): pass
class Memory(Witness, find("kb_align").cls): pass
"""


@pytest.fixture
def data(tmp_path):
    return ["--data", str(write_annotation(tmp_path / "data", (21, 5, 7)))]


@pytest.mark.slow
def test_two_ranks_share_one_run(bench, data, tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    command = ["run", "--methods", "witness.py:Graph,random,witness.py:Memory", *data, *QUICK]
    command += ["--device", "cpu"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    launcher += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2", "-m", "bench"]
    out = subprocess.check_output([*launcher, *command], cwd=tmp_path, text=True, timeout=300)
    assert out.count("Wrote") == 1
    assert [(r["samples"], r["hardware"]["processes"]) for r in results(tmp_path)] == [(7, 2)] * 3
    for rank in (0, 1):  # a thread that outlives Python aborts the process, now and then
        assert "gloo" not in (tmp_path / f"threads-{rank}").read_text()

    states = {}
    for name in ("Graph", "Memory"):
        states[name], other = (load_file(tmp_path / f"{name}-{r}.safetensors") for r in (0, 1))
        torch.testing.assert_close(states[name], other, rtol=0, atol=0)
    assert set(states["Graph"]["retrieval.rows"].tolist()) == {-1, *range(21)}
    assert states["Memory"]["knowledge.state"].any()

    # One process, decoding with the same weights, puts the same report under each id.
    shared = {path: path.read_text() for path in tmp_path.glob("runs/*/predictions.jsonl")}
    for path in shared:
        path.unlink()
        path.with_name("result.json").unlink()
    bench(*command)
    assert {path: path.read_text() for path in shared} == shared


@pytest.mark.slow
def test_a_grid_runs_on_several_devices_and_survives_a_failure(bench, data, tmp_path):
    (tmp_path / "bad.py").write_text(
        "from methods.models.baselines import Random\n"
        "class Bad(Random):\n def train(self, task): 1 / 0"
    )
    command = ["run", "--methods", "bad.py:Bad,kb_base", *data, *QUICK, "--device"]
    done = bench(*command, "cpu,cpu", status=1)
    assert "Bad, seed 0 failed: ZeroDivisionError" in done.err
    assert [r["overrides"] for r in results(tmp_path)] == [{"epochs": 2, "max_length": 12}]
    assert "already finished" in bench(*command, "cpu", status=1).err


@pytest.mark.slow
def test_folds_are_shared_out_over_devices(bench, data, tmp_path):
    command = ["run", "--methods", "random", *data, "--preset", "tiny", "--no-constant"]
    command += ["--folds", "2", "--metrics", "cider"]
    assert "fold 2 of 2: on cpu" in bench(*command, "--device", "cpu,cpu").err
    bench(*command, "--out", "alone")
    shared, alone = (next(tmp_path.glob(f"{out}/*2folds/pred*")) for out in ("runs", "alone"))
    assert shared.read_text() == alone.read_text()


@pytest.mark.slow
def test_a_pre_empted_job_asks_for_the_same_command(tmp_path):
    run = {"seed": 0, "version": 1, "split": "test", "labeler": "builtin", "fold": None}
    given = JobFile(method="x", settings={}, options={}, **run)
    (file := tmp_path / "job.json").write_text(json.dumps(vars(given)))
    job = slurm.SlurmJob(Worker("title", file, tmp_path))
    assert job.checkpoint().function == job
    assert job() == 2
    assert "unknown method" in (tmp_path / "job.log").read_text()


@pytest.mark.skipif(bool(shutil.which("srun")), reason="this machine has Slurm")
def test_without_slurm_it_says_so(refused, data):
    command = ("run", "--methods", "random", *data, "--preset", "tiny", "--slurm", "time=5")
    assert "cannot submit to Slurm" in refused(*command)


def test_slurm_takes_lists_and_booleans():
    given = ["time=90", "use_srun=false", "setup=module load cuda", 'setup=["a b", "c"]', "mem=8G"]
    given += ["exclude=node[1-3]", "qos=1.10", 'additional_parameters={"nice": 5}']
    assert parse_parameters(given) == {
        "time": 90,
        "use_srun": False,
        "setup": ["module load cuda", "a b", "c"],
        "mem": "8G",
        "exclude": "node[1-3]",
        "qos": "1.10",
        "additional_parameters": {"nice": 5},
    }


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cores cannot be assigned here")
def test_only_the_cores_of_the_job_are_counted():
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(cores)})
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, cores)
