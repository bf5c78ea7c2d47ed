"""One optimiser step: its schedule, its random numbers, and its compiled or distributed forms."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from methods.interface import Runtime
from methods.neural.batches import precision
from methods.neural.config import NeuralConfig
from methods.neural.network import Batch, Network
from methods.training import distributed
from metrics.base.errors import one_line


def make_optimizer(network: Network, config: NeuralConfig) -> torch.optim.Optimizer:
    pretrained = set(network.pretrained_parameters())
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if (p in pretrained) == is_pretrained], "peak": rate}
        for is_pretrained, rate in (
            (False, config.learning_rate),
            (True, config.pretrained_learning_rate),
        )
    ]
    if config.optimizer == "adamw":
        return torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
    return torch.optim.Adam(groups, weight_decay=config.weight_decay, amsgrad=True, fused=True)


def rate_factor(config: NeuralConfig, step: int, steps_per_epoch: int) -> float:
    warmup = min(1.0, (step + 1) / max(1, config.warmup_steps))
    if config.schedule == "cosine":
        return warmup * (1 + math.cos(math.pi * step / (config.epochs * steps_per_epoch))) / 2
    return warmup * config.decay ** (step // steps_per_epoch // config.decay_epochs)


class Step:
    def __init__(
        self, network: Network, config: NeuralConfig, runtime: Runtime, seed: int, per_epoch: int
    ) -> None:
        self.config, self.runtime, self.seed, self.per_epoch = config, runtime, seed, per_epoch
        self.optimizer = make_optimizer(network, config)
        self.eager: Callable[[Batch], dict[str, Tensor]] = network
        if distributed.count() > 1:
            # Queues and memories gather what they are written with, so no buffer is broadcast.
            self.eager = DistributedDataParallel(
                network, broadcast_buffers=False, find_unused_parameters=True
            )
        self.forward: Callable[[Batch], dict[str, Tensor]] = self.eager
        if config.compile != "off":
            self.forward = torch.compile(self.eager, mode=config.compile, dynamic=False)

    def __call__(self, batch: Callable[[], Batch], number: int) -> dict[str, Tensor]:
        """Train on `batch()`, which is made after seeding since it may be augmented."""
        entropy = np.random.SeedSequence([self.seed, number]).generate_state(distributed.count())
        torch.default_generator.manual_seed(seed := int(entropy[distributed.rank()]))
        if self.runtime.device != "cpu":
            torch.manual_seed(seed)  # every accelerator too; slow, so not on the CPU
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(self.config, number, self.per_epoch)
        losses = self._gradients(batch())
        if self.config.clip:
            parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
            torch.nn.utils.clip_grad_value_(parameters, self.config.clip, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {name: value.detach() for name, value in losses.items()}

    def _gradients(self, batch: Batch) -> dict[str, Tensor]:
        try:
            with precision(self.runtime.device):
                losses = self.forward(batch)
            losses["loss"].backward()
        except torch._dynamo.exc.TorchDynamoException as error:
            self.runtime.say(f"warning: compiling failed, so it is off ({one_line(error, 120)})")
            self.forward = self.eager
            self.optimizer.zero_grad()
            return self._gradients(batch)
        return losses
