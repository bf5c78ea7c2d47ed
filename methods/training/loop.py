"""The one training loop: optimise, validate each epoch, keep the best, resume exactly."""

import math
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.interface import Runtime, Task
from methods.training import distributed
from methods.training.checkpoint import Checkpoints, Position
from methods.training.config import Selection, TrainingConfig
from methods.training.step import Part, Step
from metrics.base.errors import InputError

CHECKPOINT_SECONDS = 600.0
"""An epoch longer than this is also saved part-way."""
GROUP = 50
"""Steps whose losses are read in one go."""
_ECHO_SECONDS = 1.0  # Slurm and torchrun deliver one request as several signals


@dataclass(frozen=True)
class Rows:
    """Positions in the training split. Most sources need only `own`."""

    own: NDArray[np.int64]
    """What this rank is to load."""
    batch: NDArray[np.int64]
    """The whole batch, which the ranks share."""
    step: NDArray[np.int64]
    """All the batches that are accumulated into this optimiser step."""


class Batches(Protocol):
    def __len__(self) -> int:
        """The number of training studies."""

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        """The rows of each optimiser step of an epoch, as `shuffled_steps` gives them."""

    def load(self, rows: Rows) -> Any:
        """What the module is called with, on its device. torch has been seeded for the step."""


def shuffled_steps(
    lengths: NDArray[np.integer], config: TrainingConfig, seed: int, epoch: int
) -> list[NDArray[np.int64]]:
    """Every row once, in steps of `config.step_size`. With `config.bucket`, a step's rows are of
    similar `lengths`."""
    random, size = np.random.default_rng([seed, epoch]), config.step_size
    order, span = random.permutation(len(lengths)), size * config.bucket
    if config.bucket > 1:
        order = order[np.lexsort((lengths[order], np.arange(len(order)) // span))]
    starts = random.permutation(np.arange(0, len(order), size))
    return [random.permutation(order[start : start + size]) for start in starts]


class Losses:
    """The steps' losses, which stay on the device until needed: reading one waits for the GPU.

    Every rank must make the same calls. `log_step` is called on rank 0, with their mean.
    """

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


@contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Hold back Ctrl-C and SIGTERM until training is at a point where it can be saved.

    The first signal sets the event, and is raised on leaving; a later one is raised at once.
    """
    asked, first = threading.Event(), math.inf
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield asked
        return

    def note(number: int, frame: object) -> None:
        nonlocal first
        first = min(first, time.monotonic())
        if time.monotonic() - first > _ECHO_SECONDS:
            raise KeyboardInterrupt
        asked.set()

    # Another handler is someone's choice: a background job ignores Ctrl-C.
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is signal.default_int_handler
    ]
    try:
        for number in numbers:
            signal.signal(number, note)
        yield asked
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if asked.is_set():
        raise KeyboardInterrupt


def score_reports(task: Task, reports: Sequence[str]) -> dict[str, float]:
    """The metrics that can select an epoch, and `distinct_reports`. Rank 0 scores for all."""
    scores = distributed.from_first(lambda: task.score(reports))
    selectable = {name: scores[name] for name in get_args(Selection) if name in scores}
    return selectable | {"distinct_reports": len(set(reports))}


@dataclass
class Trainer:
    """Trains any module. Under torchrun every rank runs this, and rank 0 alone writes."""

    module: nn.Module
    """On its device. It maps a batch to scalars by name: `loss`, and any others to log."""
    config: TrainingConfig
    batches: Batches
    validate: Callable[[], Mapping[str, float]]
    """Called after each epoch, in evaluation mode. Its scores must be equal on all ranks and
    include `config.select`; `score_reports` makes them from reports."""
    task: Task
    """For its `seed`, `scratch`, `log` and `log_step`."""
    runtime: Runtime
    pretrained: Collection[nn.Parameter] = ()
    """The parameters to train at `pretrained_learning_rate`."""
    also_changed: Collection[nn.Parameter] = ()
    """Parameters that change without a gradient, such as momentum copies. Checkpoints hold these,
    the trainable ones and the buffers, and so not a frozen backbone."""
    undecayed: Collection[Tensor] = ()
    """New parameters that weight decay leaves alone."""
    choose: Callable[[int, NDArray[np.int64]], NDArray[np.int64]] = lambda step, rows: rows
    """From a step's number and its shuffled rows, the rows to train on: a curriculum."""

    def __post_init__(self) -> None:
        self.steps = math.ceil(len(self.batches) / self.config.step_size)
        self.step = Step(
            self.module,
            self.config,
            self.runtime,
            self.task.seed,
            self.steps,
            self.pretrained,
            self.undecayed,
        )
        self.checkpoints = Checkpoints(self.task.scratch, self.module, self.also_changed)
        self.losses = Losses(self.task.log_step)
        self.at = Position()

    def run(self) -> Position:
        """Train to the end, and leave the module with the weights of its best epoch."""
        if distributed.from_first(self.checkpoints.last.exists):
            self.at = self.checkpoints.resume(self.step.optimizer)
            self.runtime.say(
                f"resuming at step {self.at.step} of {self.steps * self.config.epochs}"
            )
            self.task.log(self.at.history)
        at, epochs = self.at, self.config.epochs
        with deferred_signals() as asked:
            while (epoch := len(at.history)) < epochs:
                if 0 < self.config.patience < epoch - at.best_epoch:
                    break
                self.module.train()
                saved, done = time.monotonic(), at.step - epoch * self.steps
                for rows in self.batches.epoch(self.task.seed, epoch)[done:]:
                    self.runtime.progress("training", at.step, self.steps * epochs)
                    losses = self.step(self._parts(self.choose(at.step, rows)), at.step)
                    at.step += 1
                    self.losses.add(at.step, losses, self.step.learning_rate)
                    saved = self._save_if_due(saved, asked)
                self._sum_losses()
                self._validate(epoch + 1)
        self.checkpoints.load_epoch(at.best_epoch)
        distributed.barrier()  # rank 0 must not delete the file before the others have read it
        return at

    def _save_if_due(self, saved: float, asked: threading.Event) -> float:
        """Takes and returns the time of the latest save. If a stop was `asked` for, it stops."""
        late = time.monotonic() - saved > CHECKPOINT_SECONDS
        stop, late = distributed.on_any_rank(asked.is_set(), late)
        if not (stop or late):
            return saved
        self._sum_losses()
        distributed.from_first(self._save)
        if stop:
            self.runtime.say(f"saved at step {self.at.step}")
            raise KeyboardInterrupt
        return time.monotonic()

    def _parts(self, step: NDArray[np.int64]) -> list[Part]:
        size, parts = self.config.batch_size, list[Part]()
        for start in range(0, len(step), size):
            batch = step[start : start + size]
            rows = Rows(distributed.share(batch), batch, step)
            parts.append((partial(self.batches.load, rows), len(batch) / len(step)))
        return parts

    def _sum_losses(self) -> None:
        for name, total in self.losses.take_sums().items():
            if not math.isfinite(total):
                raise InputError(
                    f"the loss stopped being a number before step {self.at.step}; "
                    "try a lower --set learning_rate=…"
                )
            self.at.sums[name] = self.at.sums.get(name, 0.0) + total

    def _validate(self, epoch: int) -> None:
        at, select = self.at, self.config.select
        self.module.eval()
        distributed.match_statistics(self.module)
        scores = self.validate()
        if select != "last" and select not in scores:
            raise InputError(f"{select} is undefined on this validation split; --set select=bleu_4")
        entry: dict[str, float] = {"epoch": epoch, "step": at.step}
        entry |= {name: total / self.steps for name, total in at.sums.items()}
        entry |= {f"val_{name}": value for name, value in scores.items()}
        previous = at.best_epoch
        if not previous or self._merit(entry) >= self._merit(at.history[previous - 1]):
            at.best_epoch = epoch
        at.history.append(entry)
        at.sums = {}
        distributed.from_first(lambda: self._save_epoch(epoch, previous))
        self.task.log(at.history)
        line = f"epoch {epoch}/{self.config.epochs}: loss {entry['loss']:.3f}"
        if "reward" in entry:
            line += f", reward {entry['reward']:.3f}"
        for name in dict.fromkeys(("loss", "cider" if select == "last" else select)):
            if name in scores:
                line += f", validation {name} {scores[name]:.3f}"
        if "distinct_reports" in scores:
            line += f", {scores['distinct_reports']} distinct"
        is_best = at.best_epoch == epoch and select != "last"
        self.runtime.say(f"{line} (best)" if is_best else line)

    def _merit(self, entry: dict[str, float]) -> tuple[bool, float]:
        varied = entry.get("val_distinct_reports", math.inf) >= self.config.min_distinct
        if self.config.select == "last":
            return varied, entry["epoch"]
        if self.config.select == "loss":
            return varied, -entry["val_loss"]
        return varied, entry[f"val_{self.config.select}"]

    def _save(self) -> None:
        self.checkpoints.save(self.step.optimizer, self.at)

    def _save_epoch(self, epoch: int, previous_best: int) -> None:
        if self.at.best_epoch == epoch:
            self.checkpoints.save_epoch(epoch)
        self._save()
        if self.at.best_epoch == epoch:  # only now does no checkpoint refer to it
            self.checkpoints.delete_epoch(previous_best)
