"""How to compute on a device, and how to get arrays there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN's attention builds a plan for each new shape, and reports come in hundreds of shapes.

    torch's other kernels need none. The setting is the caller's again afterwards.
    """
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def has_bf16(device: str) -> bool:
    """torch's `is_bf16_supported` answers for the current card, whichever is meant."""
    if not device.startswith("cuda"):
        return False
    return bool(torch.version.hip) or torch.cuda.get_device_capability(device)[0] >= 8


@contextmanager
def precision(device: str) -> Iterator[None]:
    """Surrounds every forward pass: bf16 on a GPU that has it, and fp32 elsewhere."""
    bf16 = torch.autocast("cuda", torch.bfloat16, enabled=has_bf16(device))
    with bf16, without_cudnn_attention():
        yield


def send(array: NDArray[Any], device: str) -> Tensor:
    """To the device. A copy from unpinned memory would wait for the GPU to finish its queue."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.startswith("cuda"):
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
