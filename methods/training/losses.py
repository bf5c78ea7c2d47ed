"""The steps' losses. They stay on the device until they are needed, since reading one makes the
host wait for the GPU."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from methods.training import distributed

GROUP = 50
"""Steps whose losses are read in one go."""


class Losses:
    """Every rank must make the same calls. `log_step` is called on rank 0, with their mean."""

    def __init__(self, log_step: Callable[[int, Mapping[str, float]], None] | None) -> None:
        self.log_step = log_step
        self.sums: dict[str, Tensor] = {}
        self.unlogged: list[tuple[int, dict[str, Tensor], float]] = []

    def add(self, step: int, losses: dict[str, Tensor], learning_rate: float) -> None:
        for name, value in losses.items():
            self.sums[name] = self.sums.get(name, 0) + value
        self.unlogged.append((step, losses, learning_rate))
        if len(self.unlogged) == GROUP:
            self._log()

    def take_sums(self) -> dict[str, float]:
        """Each loss's sum over the steps since the last call, which are now all logged."""
        self._log()
        sums, self.sums = self.sums, {}
        return {name: distributed.average(value).item() for name, value in sums.items()}

    def _log(self) -> None:
        steps, self.unlogged = self.unlogged, []
        scalars = [value.float().reshape(()) for _, losses, _ in steps for value in losses.values()]
        if not scalars:
            return
        means = distributed.average(torch.stack(scalars))
        if self.log_step is not None and distributed.rank() == 0:
            values = iter(means.tolist())
            for step, losses, rate in steps:
                entry = {name: next(values) for name in losses}
                self.log_step(step, entry | {"learning_rate": rate})
