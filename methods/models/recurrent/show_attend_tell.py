"""Xu et al., "Show, attend and tell" (SA&T), with soft attention."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from methods.models.recurrent.decoder import (
    LSTM,
    AdditiveAttention,
    Cell,
    LSTMConfig,
    LSTMMethod,
    LSTMNetwork,
    Tensors,
)
from methods.neural.network import Batch, Encoder, Network
from metrics.base.settings import setting


@dataclass(frozen=True)
class ShowAttendTellConfig(LSTMConfig):
    coverage_weight: float = setting(0.01, "weight of the penalty on patches seen unevenly", 0)


class ShowAttendTellCell(Cell):
    """α = softmax(attention(V, h)), z = σ(W h) Σ αV, and the LSTM reads the word and z."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.gate = nn.Linear(width, 2 * width), nn.Linear(width, 1)
        self.attention, self.lstm = AdditiveAttention(width), LSTM(2 * width, width)
        self.output = nn.Linear(2 * width, width)

    def begin(self, patches: Tensor, zero: Tensor) -> tuple[Tensors, Tensors]:
        first = self.first(patches.mean(1, keepdim=True)).tanh()
        return (patches, self.attention.key(patches)[:, None]), first.chunk(2, -1)

    def forward(self, word: Tensor, seen: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        (patches, keys), (hidden, cell) = seen, carry
        weights = self.attention(hidden, keys).softmax(-1)
        context = self.gate(hidden).sigmoid() * (weights @ patches)
        hidden, cell = self.lstm(torch.cat([word, context], -1), hidden, cell)
        return (hidden, context, weights), (hidden, cell)

    def read(self, outputs: Tensors, seen: Tensors) -> Tensor:
        return self.output(torch.cat(outputs[:2], -1))


def coverage_penalty(weights: Tensor, real: Tensor) -> Tensor:
    """Σ_patches (1 − Σ_steps α)² for each real token, from α (B, T, S) and a mask (B, T).

    A report may have more words than there are patches, so the least possible value is taken off.
    That leaves the gradient as it is.
    """
    totals = (weights * real[..., None]).sum(1)
    return (totals - totals.mean(1, keepdim=True)).square().sum() / real.sum()


class ShowAttendTellNetwork(LSTMNetwork):
    def __init__(self, config: ShowAttendTellConfig, encoder: Encoder, words: int) -> None:
        super().__init__(config, encoder, words, ShowAttendTellCell(config.width))
        self.coverage_weight = config.coverage_weight

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        memory = self.encode(batch.images).memory
        logits, (*_, weights) = self.decoder.unrolled(batch.tokens[:, :-1], memory)
        generation = self._token_loss(logits, batch)
        coverage = batch.weight * coverage_penalty(weights, batch.mask[:, 1:])
        loss = generation + self.coverage_weight * coverage
        losses = {"loss": loss, "generation": generation, "coverage": coverage}
        return self._with_extra(losses, memory, batch)


class ShowAttendTell(LSTMMethod[ShowAttendTellConfig]):
    Config = ShowAttendTellConfig
    _epoch_seconds: ClassVar = {"lite": 0.0026, "compact": 0.0092}

    def build(self, encoder: Encoder) -> Network:
        return ShowAttendTellNetwork(self.config, encoder, len(self.vocabulary))
