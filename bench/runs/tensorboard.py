"""Each step's losses, and each epoch's validation scores, for TensorBoard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path

from methods.interface import Task
from metrics.base.errors import InputError


def require() -> None:
    if find_spec("tensorboard") is None:
        raise InputError("--tensorboard needs the tensorboard extra: pip install tensorboard")


@contextmanager
def charted(task: Task, folder: Path) -> Iterator[Task]:
    """The task, with what it logs also written to `folder`."""
    from torch.utils.tensorboard import SummaryWriter

    def write(group: str, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if isinstance(value, Real):
                writer.add_scalar(f"{group}/{name}", value, step)

    def log(history: Sequence[Mapping[str, float]]) -> None:
        task.log(history)
        if history:
            write("epoch", len(history), history[-1])

    with SummaryWriter(folder) as writer:
        yield replace(task, log=log, log_step=lambda step, values: write("step", step, values))
