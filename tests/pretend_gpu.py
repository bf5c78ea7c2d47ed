"""A GPU to test on where there is none.

Inside `pretend_gpu()`, a tensor sent to `cuda` says that it is there and keeps its values in a CPU
tensor. So torch applies CUDA's own autocast rules, our code takes its CUDA branches, and what a
card would refuse raises. It shows nothing about kernels, memory, speed, NCCL or compiling, and it
leans on private parts of torch.
"""

from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA = torch.device("cuda", 0)
_TRANSFERS = {"_to_copy", "copy_"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_HOST_READS = {"_local_scalar_dense", "nonzero", "equal"}


class CudaTensor(torch.Tensor):
    """A shell with no storage of its own, around the CPU tensor `values_on_host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        shell = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, strides=values.stride(), dtype=values.dtype, device=CUDA
        )
        shell.values_on_host = values
        return shell

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError("this tensor has outlived its pretend GPU")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"CudaTensor({tuple(self.shape)}, {self.dtype})"


@dataclass
class Usage:
    """What the GPU has been asked to do."""

    waits: int = 0
    """How often the host read from it, and so would have waited for it."""
    product_types: set = field(default_factory=set)
    """The dtypes of its matrix products."""


class _Card(TorchDispatchMode):
    """Sees every operator after autograd and autocast have, and runs those for CUDA on the CPU."""

    def __init__(self, usage):
        super().__init__()
        self.usage = usage

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operator.overloadpacket.__name__
        inputs = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        reads_gpu = any(isinstance(each, CudaTensor) for each in inputs)
        if name == "copy_":
            ends_on_gpu = isinstance(args[0], CudaTensor)
        elif kwargs.get("device") is not None:
            ends_on_gpu, kwargs["device"] = kwargs["device"].type == "cuda", torch.device("cpu")
        else:
            ends_on_gpu = reads_gpu
        if not (reads_gpu or ends_on_gpu):
            return operator(*args, **kwargs)

        if reads_gpu and name not in _TRANSFERS:
            _require_one_device(name, args, inputs)
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"{name}: expected a 'cuda' generator but found 'cpu'")
        if name in _HOST_READS or (name in _TRANSFERS and not ends_on_gpu):
            self.usage.waits += 1
        if name in ("mm", "addmm", "bmm", "convolution"):
            self.usage.product_types.add(inputs[0].dtype)

        plain = tree_map_only(CudaTensor, lambda each: each.values_on_host, (args, kwargs))
        result = operator(*plain[0], **plain[1])
        if not ends_on_gpu:
            return result
        if name.endswith("_") and isinstance(result, torch.Tensor):  # in place
            return args[0]
        return tree_map_only(torch.Tensor, CudaTensor, result)


def _require_one_device(name, args, inputs):
    """CUDA takes a single number from the CPU, and indices into its own tensors; nothing else."""
    if name in _INDEXING:
        indices = {id(index) for index in args[1]}
        inputs = [each for each in inputs if id(each) not in indices]
    strays = [each for each in inputs if each.ndim and not isinstance(each, CudaTensor)]
    writes_to_cpu = name.endswith("_") and type(args[0]) is torch.Tensor
    if strays or writes_to_cpu:
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")


def _backward(loss):
    """torch's own engine needs the driver's streams, so call the graph's nodes one by one."""
    consumers, unvisited = {loss.grad_fn: {}}, [loss.grad_fn]
    while unvisited:
        node = unvisited.pop()
        for source in filter(None, (edge[0] for edge in node.next_functions)):
            if source not in consumers:
                unvisited.append(source)
            consumers.setdefault(source, {})[node] = None  # a dict, for a fixed order of sums

    arrived = defaultdict(list)
    arrived[loss.grad_fn, 0].append(torch.ones_like(loss))
    with torch.no_grad():
        for node in TopologicalSorter(consumers).static_order():
            gradients = [
                _total(arrived.pop((node, slot), []), expected)
                for slot, expected in enumerate(node._input_metadata)
            ]
            if all(gradient is None for gradient in gradients):
                continue
            outputs = node(*gradients)
            outputs = outputs if isinstance(outputs, tuple) else [outputs]
            for edge, gradient in zip(node.next_functions, outputs, strict=False):
                if edge[0] is not None and gradient is not None:
                    arrived[edge].append(gradient)


def _total(gradients, expected):
    """Their sum in the shape and dtype of the tensor that they are for, or None."""
    fitted = [each.sum_to_size(expected.shape).to(expected.dtype) for each in gradients]
    return sum(fitted[1:], fitted[0]) if fitted else None


def _attention_without_cudnn(attention):
    def call(query, *args, **kwargs):
        if query.is_cuda and torch.backends.cuda.cudnn_sdp_enabled():
            raise RuntimeError("cuDNN's attention is on, and would build a plan for this shape")
        with sdpa_kernel(SDPBackend.MATH):
            return attention(query, *args, **kwargs)

    return call


@contextmanager
def pretend_gpu():
    """Yields the `Usage` of a card that has bf16."""
    usage, functional = Usage(), torch.nn.functional
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(torch.cuda, "_lazy_init", lambda: None)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        patch.setattr(torch.cuda, "get_device_name", lambda *_: "Pretend GPU")
        patch.setattr(torch.cuda, "get_device_capability", lambda *_: (9, 0))
        patch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
        patch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
        patch.setattr(torch.Tensor, "backward", _backward)
        # In inference mode operators arrive whole, and would miss the autocast of their parts.
        patch.setattr(torch, "inference_mode", torch.no_grad)
        attention = _attention_without_cudnn(functional.scaled_dot_product_attention)
        patch.setattr(functional, "scaled_dot_product_attention", attention)
        patch.setattr(torch.backends.cudnn, "enabled", False)
        patch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)
        torch._C._ensureCUDADeviceGuardSet()
        # torch.tensor(…, device="cuda") then builds on the CPU, and transfers where we can see it.
        stack.callback(torch._C._set_only_lift_cpu_tensors, torch._C._only_lift_cpu_tensors())
        torch._C._set_only_lift_cpu_tensors(True)
        with _Card(usage):
            yield usage
