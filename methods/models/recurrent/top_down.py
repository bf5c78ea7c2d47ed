"""Anderson et al., "Bottom-up and top-down attention for image captioning" (TopDown)."""

from typing import ClassVar

import torch
from torch import Tensor

from methods.models.recurrent.decoder import LSTM, AdditiveAttention, Cell, LSTMMethod, Tensors


class TopDownCell(Cell):
    """The attention LSTM reads [the language LSTM's last h, v, word], and its h attends over V.
    The language LSTM reads that context and that h."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_lstm, self.language_lstm = LSTM(3 * width, width), LSTM(2 * width, width)
        self.attention = AdditiveAttention(width)

    def begin(self, patches: Tensor, zero: Tensor) -> tuple[Tensors, Tensors]:
        keys = self.attention.key(patches)[:, None]
        return (patches.mean(1, keepdim=True), patches, keys), (zero,) * 4

    def forward(self, word: Tensor, seen: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        (mean, patches, keys), looking, writing = seen, carry[:2], carry[2:]
        x = torch.cat([writing[0], mean.expand_as(word), word], -1)
        looking = self.attention_lstm(x, *looking)
        context = self.attention(looking[0], keys).softmax(-1) @ patches
        writing = self.language_lstm(torch.cat([context, looking[0]], -1), *writing)
        return writing[:1], (*looking, *writing)


class TopDown(LSTMMethod):
    Cell = TopDownCell
    _epoch_seconds: ClassVar = {"lite": 0.004, "compact": 0.0103}
