"""Which process opens which device, with pretend cards; and the default on a CPU."""

import logging

import pytest
import torch

import bench
from bench.launch import schedule
from bench.launch.setup import set_up
from bench.runs import machine
from methods.registry import find
from metrics import InputError
from tests.support import write_annotation


@pytest.fixture
def opened(monkeypatch):
    """Two pretend cards, and each call that would have made a context on one."""
    calls, ones = [], torch.ones

    def on_a_card(*size, device=None, **more):
        if str(device).startswith("cuda"):
            calls.append(("tensor", device))
        return ones(*size, **more)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: calls.append(("set", device)))
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: calls.append("init"))
    monkeypatch.setattr(torch, "ones", on_a_card)
    return calls


@pytest.mark.parametrize("device", ["all", "cuda:0,cuda:1"])
def test_a_parent_keeps_off_its_workers_cards(opened, small_phantom, tmp_path, monkeypatch, device):
    given = []
    monkeypatch.setattr(
        schedule, "run_side_by_side", lambda _, devices, cores: given.extend(devices)
    )
    with pytest.raises(bench.RunsFailed):
        bench.run("kb_base", seeds=[0, 1], device=device, out=tmp_path, constant=False)
    assert (given, opened) == (["cuda:0", "cuda:1"], [])


@pytest.mark.parametrize("device", [None, "cuda"])
def test_a_rank_opens_its_own_card_and_no_other(opened, small_phantom, monkeypatch, device):
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    set_up(device=device)
    assert opened == [("set", "cuda:1"), ("tensor", "cuda:1")]


def test_a_card_that_is_not_there_is_refused(opened):
    with pytest.raises(InputError, match="sees 2 GPUs"):
        machine.name_devices("cuda:0,cuda:2")


def test_a_card_without_kernels_is_refused_with_the_build_that_has_them(opened, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(InputError, match=r"CUDA 12\.6"):
        machine.choose_device(None)


@pytest.mark.parametrize(("name", "value"), [("SLURM_GPUS_ON_NODE", "1"), ("SLURM_JOB_GPUS", "0")])
def test_a_slurm_job_does_not_train_on_the_cpu_beside_its_gpu(monkeypatch, name, value):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert machine.choose_device(None) == "cpu"
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="Slurm gave this job a GPU"):
        set_up()
    assert machine.choose_device("cpu") == "cpu"


def test_a_slurm_job_can_be_told_to_insist_on_a_gpu(small_phantom, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    workers = []
    monkeypatch.setattr("bench.launch.slurm.run_on_slurm", lambda some, *_: workers.extend(some))
    options = {"preset": "tiny", "slurm": {"time": 5}, "out": tmp_path, "constant": False}
    with pytest.raises(bench.RunsFailed):
        bench.run("random", device="cuda", **options)
    assert '"device": "cuda"' in workers[0].file.read_text()


@pytest.mark.slow
def test_long_runs_go_side_by_side_on_a_cpu_by_default(tmp_path, monkeypatch, caplog):
    data = write_annotation(tmp_path / "data", (10, 3, 3))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(machine, "usable_cores", lambda: 2)
    monkeypatch.setattr(find("random").cls, "cpu_seconds", lambda *_: 30.0)
    warmed = []  # by this process, once for both seeds
    monkeypatch.setattr(find("random").cls, "warm_cache", lambda _, own: warmed.append(len(own)))
    with caplog.at_level(logging.INFO, "bench"):
        records = bench.run("random", seeds=[0, 1], data=data, out=tmp_path, metrics="bleu")
    assert "preset compact (the default without a GPU)" in caplog.text
    assert "about 10 minutes from its start, 2 runs at a time" in caplog.text
    assert "random, seed 1: scoring" in caplog.text
    assert len(list(tmp_path.glob("logs/*.log"))) == 2
    assert [record.preset for record in records] == ["compact"] * 4
    assert warmed == [10, 3, 3]
