"""Vinyals et al., "Show and tell: a neural image caption generator" (S&T)."""

from typing import ClassVar

from torch import Tensor

from methods.models.recurrent.decoder import LSTM, Cell, LSTMMethod, Tensors


class ShowTellCell(Cell):
    """The mean patch v is the input before the first word, and is never shown again."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = LSTM(width, width)

    def begin(self, patches: Tensor, zero: Tensor) -> tuple[Tensors, Tensors]:
        return (), self.lstm(patches.mean(1, keepdim=True), zero, zero)

    def forward(self, word: Tensor, seen: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        hidden, cell = self.lstm(word, *carry)
        return (hidden,), (hidden, cell)


class ShowTell(LSTMMethod):
    Cell = ShowTellCell
    _epoch_seconds: ClassVar = {"lite": 0.0015, "compact": 0.0073}
