"""One optimiser step: its schedule, its random numbers, and its compiled or distributed forms."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from methods.device import precision
from methods.interface import Runtime
from methods.training import distributed
from methods.training.config import TrainingConfig
from metrics.base.errors import one_line

_log = logging.getLogger(__name__)

Part = tuple[Callable[[], Any], float]
"""What makes one of a step's batches, and that batch's share of the step's studies."""


def make_optimizer(
    module: nn.Module,
    config: TrainingConfig,
    pretrained: Collection[nn.Parameter] = (),
    undecayed: Collection[Tensor] = (),
) -> torch.optim.Optimizer:
    pretrained, exempt = set(pretrained), set(undecayed)
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    decayed = [parameter for parameter in trained if parameter not in exempt]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in decayed if (p in pretrained) == is_pretrained], "peak": rate}
        for is_pretrained, rate in (
            (False, config.learning_rate),
            (True, config.pretrained_learning_rate),
        )
    ]
    groups.append({"params": list(undecayed), "peak": config.learning_rate, "weight_decay": 0})
    # Elsewhere, as on Apple's GPUs, torch picks an implementation that the device has.
    fused = True if all(p.device.type in ("cpu", "cuda") for p in trained) else None
    if config.optimizer == "adamw":
        return torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=fused)
    return torch.optim.Adam(groups, weight_decay=config.weight_decay, amsgrad=True, fused=fused)


def rate_factor(config: TrainingConfig, step: int, steps_per_epoch: int) -> float:
    warmup = min(1.0, (step + 1) / max(1, config.warmup_steps))
    if config.schedule == "cosine":
        return warmup * (1 + math.cos(math.pi * step / (config.epochs * steps_per_epoch))) / 2
    return warmup * config.decay ** (step // steps_per_epoch // config.decay_epochs)


class Step:
    def __init__(
        self,
        module: nn.Module,
        config: TrainingConfig,
        runtime: Runtime,
        seed: int,
        per_epoch: int,
        pretrained: Collection[nn.Parameter] = (),
        undecayed: Collection[Tensor] = (),
    ) -> None:
        self.config, self.runtime, self.seed, self.per_epoch = config, runtime, seed, per_epoch
        self.optimizer = make_optimizer(module, config, pretrained, undecayed)
        self.parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        self.eager = module
        if distributed.count() > 1:
            # Queues and memories gather what they are written with, so no buffer is broadcast.
            self.eager = DistributedDataParallel(
                module, broadcast_buffers=False, find_unused_parameters=True
            )
        self.forward: Callable[[Any], dict[str, Tensor]] = self.eager
        if config.compile != "off":
            self.forward = torch.compile(self.eager, mode=config.compile, dynamic=False)

    @property
    def learning_rate(self) -> float:
        """That of the new weights, in the latest step."""
        return self.optimizer.param_groups[0]["lr"]

    def __call__(self, parts: Sequence[Part], number: int) -> dict[str, Tensor]:
        """Take step `number`, from 0, and return its losses. The batches are made after seeding,
        since they may be augmented."""
        entropy = np.random.SeedSequence([self.seed, number]).generate_state(distributed.count())
        torch.default_generator.manual_seed(seed := int(entropy[distributed.rank()]))
        if self.runtime.device != "cpu":
            torch.manual_seed(seed)  # every accelerator too; slow, so not on the CPU
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(self.config, number, self.per_epoch)
        means: dict[str, Tensor] = {}
        try:
            for index, (make_batch, share) in enumerate(parts, 1):
                batch = make_batch()
                with self._averaging_over_ranks(index == len(parts)):
                    with precision(self.runtime.device):
                        losses = self.forward(batch)
                    (share * losses["loss"]).backward()
                for name, value in losses.items():
                    means[name] = means.get(name, 0) + share * value.detach()
                if self.config.compile == "reduce-overhead" and index < len(parts):
                    self._copy_gradients()
        except RuntimeError as error:  # which is all that Dynamo's and CUDA graphs' errors share
            if self.forward is self.eager:
                raise
            _log.warning("compiling failed, so it is off (%s)", one_line(error, 120))
            self.forward = self.eager
            self.optimizer.zero_grad()
            return self(parts, number)
        if self.config.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.config.clip_norm)
        if self.config.clip:
            nn.utils.clip_grad_value_(self.parameters, self.config.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return means

    def _copy_gradients(self) -> None:
        """They lie in a CUDA graph's memory, which the next batch overwrites."""
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.grad = parameter.grad.clone()

    def _averaging_over_ranks(self, wanted: bool) -> AbstractContextManager[None]:
        """Ranks need to exchange gradients only after the last of a step's batches."""
        if isinstance(self.eager, DistributedDataParallel) and not wanted:
            return self.eager.no_sync()
        return nullcontext()
