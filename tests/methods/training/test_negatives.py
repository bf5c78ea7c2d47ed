"""Losses with in-batch negatives see the whole batch, however few studies a rank has."""

import subprocess
import sys

import pytest
from safetensors.torch import load_file

from metrics import InputError
from tests.methods.training import ranks
from tests.support import ROOT, make_method


@pytest.mark.slow
def test_two_ranks_have_the_losses_and_gradients_of_one_process(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2", "-m", ranks.__name__]
    subprocess.run([*command, tmp_path], cwd=ROOT, check=True, timeout=300)
    for number, (name, size, accumulate) in enumerate(ranks.CASES):
        expected = ranks.one_step(name, size, accumulate)
        first, second = (load_file(tmp_path / f"{number}-{rank}") for rank in (0, 1))
        found = {k: (v + second[k]) / 2 if k.startswith("loss/") else v for k, v in first.items()}
        assert all(v.equal(second[k]) for k, v in first.items() if not k.startswith("loss/"))
        assert found["loss/irm" if name == "dcl" else "loss/textual"] > 0.1
        if size % 2:  # a repeated study counts twice in the losses, but is queued once
            expected = {key: value for key, value in expected.items() if key.startswith("buffer/")}
            found = {key: found[key] for key in expected}
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            error = (found[key].double() - value.double()).norm()
            assert error <= 1e-3 * value.double().norm() + 1e-5, (name, size, key)


@pytest.mark.parametrize(("name", "off"), [("dcl", "irm=false"), ("kb_align", "textual_weight=0")])
def test_a_batch_size_of_one_is_refused_unless_the_loss_is_off(task, name, off):
    method = make_method(name, batch_size=1, accumulate=8)
    for start in (method.check, lambda: method.train(task)):
        with pytest.raises(InputError, match=f"no negatives.*--set {off}"):
            start()
    make_method(name, batch_size=1, **dict([off.split("=")])).check()
