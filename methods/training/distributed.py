"""One run on several processes under torchrun. In a single process, each of these does nothing."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

T = TypeVar("T")
_IS_ALONE = ContextVar("is_alone", default=False)


@contextmanager
def process_group(backend: str, timeout: timedelta | None = None) -> Iterator[None]:
    """Join the other ranks, and afterwards stop the group's threads.

    They stop only when nothing refers to the group. One that is still freeing a tensor while
    Python exits aborts the process, so that a finished run would look like a failed one.
    """
    # Its default arguments would keep whichever group existed when it was first imported.
    import_module("torch.distributed.nn.functional")
    dist.init_process_group(backend, timeout=timeout)
    yield
    gc.collect()  # DistributedDataParallel refers to itself, and to the group
    dist.destroy_process_group()


@contextmanager
def alone() -> Iterator[None]:
    """Work as a single process, for a method whose training the other ranks do not join."""
    token = _IS_ALONE.set(True)
    try:
        yield
    finally:
        _IS_ALONE.reset(token)


def count() -> int:
    is_shared = dist.is_available() and dist.is_initialized() and not _IS_ALONE.get()
    return dist.get_world_size() if is_shared else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def share(rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """This rank's part of a batch. Rows repeat where needed to give every rank as many."""
    return np.resize(rows, -(-len(rows) // count()) * count())[rank() :: count()]


def gather(tensor: Tensor) -> Tensor:
    """Every rank's rows in rank order, without gradient."""
    if count() == 1:
        return tensor.detach()
    parts = [torch.empty_like(tensor) for _ in range(count())]
    dist.all_gather(parts, tensor.detach().contiguous())
    return torch.cat(parts)


class _GatherWithGradient(torch.autograd.Function):
    """Each rank's rows get the sum of the gradients that all ranks have for them."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        return gather(tensor)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(count())[rank()]


def whole(tensor: Tensor, size: int | None) -> Tensor:
    """The inverse of `share`: from each rank's rows of a batch of `size`, the whole batch in its
    order and without repeats, with gradient. A size of None means that it was not shared."""
    if size is None:
        return tensor
    by_rank = _GatherWithGradient.apply(tensor).unflatten(0, (count(), -1))
    return by_rank.transpose(0, 1).flatten(0, 1)[:size]


def positions(tensor: Tensor, size: int | None) -> Tensor:
    """Where each of this rank's rows is in `whole(tensor, size)`."""
    own = torch.arange(len(tensor), device=tensor.device)
    return own if size is None else (own * count() + rank()) % size


def average(tensor: Tensor) -> Tensor:
    """The mean over ranks, equal on all to the last bit, with gradient."""
    if count() == 1:
        return tensor
    return _GatherWithGradient.apply(tensor[None]).mean(0)


def on_any_rank(*flags: bool) -> list[bool]:
    """Whether each is true on any rank. It goes through the CPU, so no GPU waits."""
    if count() == 1:
        return list(flags)
    return gather(torch.tensor([flags], dtype=torch.uint8)).any(0).bool().tolist()


def barrier() -> None:
    """Wait until every rank has come here."""
    on_any_rank(True)


def from_first(compute: Callable[[], T]) -> T:
    """What rank 0 computes, on every rank; the others wait for it."""
    box: list[Any] = [compute() if rank() == 0 else None]
    if count() > 1:
        dist.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]


def divided(size: int, compute: Callable[[NDArray[np.int64]], list[T]]) -> list[T]:
    """`compute` on rows 0 to size − 1, each row on one rank, and all results on every rank."""
    rows = np.arange(size)[rank() :: count()]
    own = dict(zip(rows.tolist(), compute(rows), strict=True))
    parts = [own] * count()
    if count() > 1:
        dist.all_gather_object(parts, own)
    found = {row: value for part in parts for row, value in part.items()}
    return [found[row] for row in range(size)]


def match_statistics(network: torch.nn.Module) -> None:
    """Give every rank the batch-norm statistics of rank 0, which are the ones saved."""
    for module in network.modules():
        if count() > 1 and isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            for buffer in module.buffers():
                dist.broadcast(buffer, 0)
