"""The one training loop: optimise, validate each epoch, keep the best, resume exactly."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import torch
from torch import Tensor

from methods.interface import Runtime, Task
from methods.neural.batches import TrainingData, precision
from methods.neural.config import NeuralConfig
from methods.neural.network import Network
from methods.training import distributed, interrupts
from methods.training.checkpoint import (
    Position,
    load_checkpoint,
    load_weights,
    save_checkpoint,
    save_tensors,
)
from methods.training.step import Step
from metrics.base.errors import InputError

CHECKPOINT_SECONDS = 600.0
"""An epoch longer than this is also saved part-way."""
_LOGGED = ("bleu_4", "rouge_l", "cider", "ce_f1_macro", "ce_f1_micro")


@dataclass
class Trainer:
    """Under torchrun every rank runs this, and rank 0 alone scores and writes."""

    network: Network
    config: NeuralConfig
    data: TrainingData
    task: Task
    runtime: Runtime
    write_validation: Callable[[], Sequence[str]]

    def __post_init__(self) -> None:
        self.steps = math.ceil(len(self.data) / self.config.batch_size)
        self.step = Step(self.network, self.config, self.runtime, self.task.seed, self.steps)
        self.checkpoint = self.task.scratch / "last.safetensors"
        self.at = Position()

    def run(self) -> Position:
        """Train to the end, and leave the network with the weights of its best epoch."""
        if distributed.from_first(self.checkpoint.exists):
            self.at = load_checkpoint(self.checkpoint, self.network, self.step.optimizer)
            self.runtime.say(
                f"resuming at step {self.at.step} of {self.steps * self.config.epochs}"
            )
            self.task.log(self.at.history)
        with interrupts.deferred() as asked:
            while (epoch := len(self.at.history)) < self.config.epochs:
                if 0 < self.config.patience < epoch - self.at.best_epoch:
                    break
                self._train(epoch, asked)
                self._validate(epoch + 1)
        load_weights(self._weights(self.at.best_epoch), self.network)
        distributed.anywhere(True)  # rank 0 must not delete the file before the others have read it
        return self.at

    def _train(self, epoch: int, asked: Event) -> None:
        at, saved = self.at, time.monotonic()
        # Losses stay on the device until they are saved, so a step never waits for them.
        losses: dict[str, Tensor] = {}
        self.network.train()
        for rows in self.data.epoch(self.task.seed, epoch)[at.step - epoch * self.steps :]:
            self.runtime.progress("training", at.step, self.steps * self.config.epochs)
            batch = partial(self.data.batch, distributed.share(rows))
            for name, value in self.step(batch, at.step).items():
                losses[name] = losses.get(name, 0) + value
            at.step += 1
            late = time.monotonic() - saved > CHECKPOINT_SECONDS
            stop, late = distributed.anywhere(asked.is_set(), late)
            if stop or late:
                self._add(losses)
                distributed.from_first(self._save)
                saved = time.monotonic()
            if stop:
                self.runtime.say(f"saved at step {at.step}")
                raise KeyboardInterrupt
        self._add(losses)

    def _add(self, losses: dict[str, Tensor]) -> None:
        for name, value in losses.items():
            if not math.isfinite(total := distributed.average(value).item()):
                raise InputError(
                    f"the loss stopped being a number before step {self.at.step}; "
                    "try a lower --set learning_rate=…"
                )
            self.at.sums[name] = self.at.sums.get(name, 0.0) + total
        losses.clear()

    def _validate(self, epoch: int) -> None:
        at, select = self.at, self.config.select
        self.network.eval()
        distributed.match_statistics(self.network)
        with torch.no_grad(), precision(self.runtime.device):
            self.network.end_epoch(self.data.in_order(self.config.batch_size))
        reports = self.write_validation()
        scores = distributed.from_first(lambda: self.task.score(reports))
        if select not in scores:
            raise InputError(f"{select} is undefined on this validation split; --set select=bleu_4")
        entry: dict[str, float] = {"epoch": epoch, "step": at.step}
        entry |= {name: total / self.steps for name, total in at.sums.items()}
        entry |= {f"val_{name}": scores[name] for name in _LOGGED if name in scores}
        entry["val_distinct_reports"] = len(set(reports))
        previous = at.best_epoch
        if not previous or self._merit(entry) >= self._merit(at.history[previous - 1]):
            at.best_epoch = epoch
        at.history.append(entry)
        at.sums = {}
        distributed.from_first(lambda: self._save_epoch(epoch, previous))
        self.task.log(at.history)
        self.runtime.say(
            f"epoch {epoch}/{self.config.epochs}: loss {entry['loss']:.3f}, validation {select} "
            f"{scores[select]:.3f}, {entry['val_distinct_reports']} distinct"
            + (" (best)" if at.best_epoch == epoch else "")
        )

    def _merit(self, entry: dict[str, float]) -> tuple[bool, float]:
        varied = entry["val_distinct_reports"] >= self.config.min_distinct
        return varied, entry[f"val_{self.config.select}"]

    def _save(self) -> None:
        save_checkpoint(self.checkpoint, self.network, self.step.optimizer, self.at)

    def _save_epoch(self, epoch: int, previous_best: int) -> None:
        if self.at.best_epoch == epoch:
            save_tensors(self._weights(epoch), self.network.state_dict())
        self._save()
        if self.at.best_epoch == epoch:  # only now does no checkpoint refer to it
            self._weights(previous_best).unlink(missing_ok=True)

    def _weights(self, epoch: int) -> Path:
        return self.task.scratch / f"epoch-{epoch}.safetensors"
