"""Lu et al., "Knowing when to look: adaptive attention via a visual sentinel" (AdaAtt)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from methods.models.recurrent.decoder import LSTM, AdditiveAttention, Cell, LSTMMethod, Tensors


class AdaptiveCell(Cell):
    """The LSTM reads x = [word, v]. The sentinel s = σ(W [x, last h]) tanh(c) competes with the
    patches in one softmax, and the word comes from their weighted sum plus h."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.gate = LSTM(2 * width, width), nn.Linear(3 * width, width)
        self.attention, self.sentinel_key = AdditiveAttention(width), nn.Linear(width, width)

    def begin(self, patches: Tensor, zero: Tensor) -> tuple[Tensors, Tensors]:
        keys = self.attention.key(patches)[:, None]
        return (patches.mean(1, keepdim=True), patches, keys), (zero, zero)

    def forward(self, word: Tensor, seen: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        x = torch.cat([word, seen[0].expand_as(word)], -1)
        hidden, cell = self.lstm(x, *carry)
        return (x, carry[0], hidden, cell), (hidden, cell)

    def read(self, outputs: Tensors, seen: Tensors) -> Tensor:
        (x, last, hidden, cell), (_, patches, keys) = outputs, seen
        sentinel = self.gate(torch.cat([x, last], -1)).sigmoid() * cell.tanh()
        own = self.attention(hidden, self.sentinel_key(sentinel)[:, :, None])
        weights = torch.cat([own, self.attention(hidden, keys)], -1).softmax(-1)
        return weights[..., :1] * sentinel + weights[..., 1:] @ patches + hidden


class Adaptive(LSTMMethod):
    Cell = AdaptiveCell
    _epoch_seconds: ClassVar = {"lite": 0.0025, "compact": 0.0086}
