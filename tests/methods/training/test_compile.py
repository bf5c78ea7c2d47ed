"""The compiled step, as far as a CPU can show it. Graphs are traced, but no kernels are built."""

from functools import partial

import numpy as np
import pytest
import torch

from methods import Runtime
from tests.methods.training.test_trainer import train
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


def test_a_failure_to_compile_falls_back_with_one_line(task, monkeypatch, caplog):
    def broken(graph, inputs, **options):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=broken))
    said = []
    method = make_method("kb_base", runtime=Runtime(say=said.append), compile="default", epochs=1)
    method.train(task)
    assert caplog.text.count("compiling failed") == 1
    assert said[-1].startswith("epoch 1/1")


def graphed(module, **options):
    """As under CUDA graphs, a batch overwrites the gradients that the one before it allocated."""
    fresh, allocated = set(), []

    def note(parameter):
        if parameter in fresh:
            allocated.append(parameter.grad)

    for parameter in module.head.parameters():
        parameter.register_post_accumulate_grad_hook(note)

    def forward(batch):
        for gradient in allocated:
            gradient.fill_(torch.nan)
        fresh.clear()
        fresh.update(each for each in module.parameters() if each.grad is None)
        return module(batch)

    return forward


def failing(module, **options):
    def forward(batch):
        raise RuntimeError("accessing tensor output of CUDAGraphs that has been overwritten")

    return forward


@pytest.mark.parametrize("compiler", [graphed, failing])
def test_gradients_accumulate_under_cuda_graphs(fresh_task, monkeypatch, caplog, compiler):
    monkeypatch.setattr(torch, "compile", compiler)
    eager, _ = train(fresh_task("eager"), batch_size=2, accumulate=4)
    compiled, _ = train(fresh_task("graphs"), batch_size=2, accumulate=4, compile="reduce-overhead")
    torch.testing.assert_close(compiled.state_dict(), eager.state_dict(), rtol=0, atol=0)
    assert ("compiling failed" in caplog.text) == (compiler is failing)
