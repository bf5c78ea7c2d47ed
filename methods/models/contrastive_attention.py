"""Liu et al., "Contrastive attention for automatic chest X-ray report generation" (CA)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from methods.interface import Task
from methods.neural.batches import TrainingData
from methods.neural.network import Component, Encoder, Network
from methods.neural.wrapper import Wrapper, WrapperConfig
from metrics.base.errors import InputError
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS


@dataclass(frozen=True, kw_only=True)
class ContrastConfig(WrapperConfig):
    normal_studies: int = setting(1000, "the most normal training studies in the pool", 1)
    aggregations: int = setting(6, "times that the pool is searched, each with its own weights", 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if getattr(self, "irc", False):
            raise InputError("dcl's momentum encoder would not see the pool; --set irc=false")


def _global(features: Tensor) -> Tensor:
    """(B, views, tokens, C) → (B, C): the mean of the views' summaries."""
    return features[:, :, 0].mean(1)


class Contrast(nn.Module):
    """Joins to every token (B, views, tokens, C) how its study differs from normal ones."""

    pool: Tensor

    def __init__(self, config: ContrastConfig, channels: int, size: int) -> None:
        super().__init__()
        self.width, searches = config.width, config.aggregations * config.width
        self.register_buffer("pool", torch.zeros(size, channels))
        self.query, self.key = (nn.Linear(channels, searches, bias=False) for _ in range(2))
        self.common = nn.Linear(channels, 2 * config.width, bias=False)
        self.join, self.probed = nn.Linear(2 * channels, channels), Component("contrast")
        nn.init.kaiming_normal_(self.join.weight)  # so that the features keep their scale

    def closest(self, study: Tensor) -> Tensor:
        """Aggregate attention: (B, C) → (B, aggregations, C), each a mean of like normal ones."""
        queries = self.query(study).unflatten(1, (-1, self.width))
        # The keys' weights go to the few queries, which costs less than projecting the pool.
        queries = torch.einsum(
            "baw,awc->bac", queries, self.key.weight.unflatten(0, (-1, self.width))
        )
        return (queries @ self.pool.T / self.width**0.5).softmax(-1) @ self.pool

    def difference(self, study: Tensor) -> Tensor:
        """Differentiate attention: (B, C), less what it has in common with the closest."""
        together = torch.cat([study[:, None], self.closest(study)], 1)
        queries, keys = self.common(together).chunk(2, -1)
        return study - ((queries @ keys.mT / self.width**0.5).softmax(-1) @ together).mean(1)

    def forward(self, features: Tensor) -> Tensor:
        difference = self.probed(self.difference(_global(features)))[:, None, None]
        return self.join(torch.cat([features, difference.expand_as(features)], -1)).relu()


class ContrastiveAttention(Wrapper[ContrastConfig]):
    Config = ContrastConfig
    _cost = 1.1

    @classmethod
    def _learns_labels(cls, config: ContrastConfig) -> bool:
        return True  # they say which studies are normal

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        normal = np.flatnonzero(task.labels[:, LABELS.index("No Finding")])
        if not len(normal):
            raise InputError("contrastive_attention needs training studies with No Finding")
        drawn = np.random.default_rng(task.seed).permutation(normal)
        self._normal = np.sort(drawn[: self.config.normal_studies])
        self.assets["normal_studies"] = len(self._normal)

    def build(self, encoder: Encoder) -> Network:
        network: Network = super().build(encoder)  # type: ignore[safe-super]
        self._contrast = Contrast(self.config, encoder.width, self.assets["normal_studies"])
        network.wrapper_layer = self._contrast
        return network

    def set_up(self, task: Task) -> TrainingData:
        data = super().set_up(task)
        with self._evaluating():
            self._fill_pool(data)
        self.network.train()
        return data

    def _end_epoch(self, data: TrainingData) -> None:
        if not self.frozen:  # the encoder has changed
            self._fill_pool(data)
        super()._end_epoch(data)

    def _fill_pool(self, data: TrainingData) -> None:
        size = self.config.batch_size
        batches = np.split(self._normal, range(size, len(self._normal), size))
        found = [_global(self.network.encoder(data.images.get(rows))) for rows in batches]
        self._contrast.pool.copy_(torch.cat(found))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"normal_studies": self.assets["normal_studies"]}
