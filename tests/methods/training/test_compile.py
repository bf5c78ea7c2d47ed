"""The compiled step, as far as a CPU can show it. Graphs are traced, but no kernels are built."""

from functools import partial

import numpy as np
import pytest
import torch

from methods import Runtime
from tests.support import make_method


@pytest.fixture(autouse=True)
def forget_graphs():
    yield
    torch.compiler.reset()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dcl", "kb_align", "r2gen"])
def test_a_step_is_one_graph_and_equals_the_eager_one(task, name):
    outcomes = []
    for mode in ("off", "default"):
        method = make_method(name, compile=mode, max_length=6 if name == "r2gen" else 60)
        data, forward = method.set_up(task), method.network
        if mode != "off":
            forward = torch.compile(forward, backend="aot_eager", fullgraph=True, dynamic=False)
        losses = []
        for start in (0, 6):
            torch.manual_seed(start)
            with torch._dynamo.config.patch(error_on_recompile=True):
                losses.append(forward(data.batch(np.arange(start, start + 6)))["loss"])
            losses[-1].backward()
        gradients = [p.grad for p in method.network.parameters() if p.grad is not None]
        outcomes.append((losses, gradients, method.network.state_dict()))
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-4)


def test_a_failure_to_compile_falls_back_with_one_line(task, monkeypatch):
    def broken(graph, inputs, **options):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=broken))
    said = []
    method = make_method("kb_base", runtime=Runtime(say=said.append), compile="default", epochs=1)
    method.train(task)
    assert [line.split(",")[0] for line in said[:-1]] == ["warning: compiling failed"]
    assert said[-1].startswith("epoch 1/1")
