"""The decoder, network and method that the LSTM models share.

Tensors are (studies, texts, …), so that a study's beams read its image without a copy each.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from methods.interface import Task
from methods.neural.config import NeuralConfig
from methods.neural.layers import Dropout
from methods.neural.method import NeuralConfigT, NeuralMethod
from methods.neural.network import Encoder, Encoding, Network, all_patches

Tensors = tuple[Tensor, ...]


@dataclass(frozen=True)
class LSTMConfig(NeuralConfig):
    unused_settings: ClassVar = ("heads", "feedforward", "decoder_layers", "attention_dropout")


class LSTM(nn.Module):
    """One step: (input, h, c) → (h, c). Under autocast `nn.LSTMCell` would keep c in bf16, which
    is too coarse for a sum over a whole report."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs + width, 4 * width)
        nn.init.ones_(self.gates.bias[:width])  # so that it starts out remembering

    def forward(self, x: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.gates(torch.cat([x, hidden], -1)).to(cell.dtype)
        gates, proposal = gates.split([3 * cell.shape[-1], cell.shape[-1]], -1)
        keep, write, show = gates.sigmoid().chunk(3, -1)
        cell = torch.addcmul(keep * cell, write, proposal.tanh())
        return show * cell.tanh(), cell


class AdditiveAttention(nn.Module):
    """The logits wᵀ tanh(W_k key + W_q query)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.query = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """queries (studies, Q, width) and projected keys (studies, 1 or Q, S, width) →
        (studies, Q, S)."""
        return self.score((keys + self.query(queries)[:, :, None]).tanh()).squeeze(-1)


class Cell(nn.Module):
    """What one model does in a step. Q counts a study's texts, and in `read` their steps too."""

    def begin(self, patches: Tensor, zero: Tensor) -> tuple[Tensors, Tensors]:
        """V (studies, S, width) and a state of zeros (studies, 1, width) → what the steps see of
        each study, and the first carry, whose parts are shaped as `zero`."""
        raise NotImplementedError

    def forward(self, word: Tensor, seen: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        """An embedded word (studies, Q, width) → the step's outputs, and the next carry."""
        raise NotImplementedError

    def read(self, outputs: Tensors, seen: Tensors) -> Tensor:
        """What the next word is predicted from. No later step depends on it, so training does it
        for all steps at once."""
        return outputs[0]


@dataclass
class LSTMState:
    seen: Tensors
    carry: Tensors
    """Each (studies, beams, width)."""

    def select(self, rows: Tensor, studies: Tensor | None) -> None:
        if studies is not None:
            self.seen = tuple(each[studies] for each in self.seen)
        self.carry = tuple(
            each.flatten(0, 1)[rows].view(-1, *each.shape[1:]) for each in self.carry
        )


class LSTMDecoder(nn.Module):
    def __init__(self, cell: Cell, config: NeuralConfig, words: int) -> None:
        super().__init__()
        self.words, self.head = nn.Embedding(words, config.width), nn.Linear(config.width, words)
        self.cell, self.dropout = cell, Dropout(config.dropout)

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        return self.unrolled(tokens, memory)[0]

    def unrolled(self, tokens: Tensor, memory: Tensor) -> tuple[Tensor, Tensors]:
        """`forward`'s logits, and the cell's outputs, each (studies, texts × T, …)."""
        state = self.start(memory, len(tokens) // len(memory), tokens.shape[1])
        carry, steps = state.carry, []
        for word in self._embedded(tokens, state).unbind(2):
            output, carry = self.cell(word, state.seen, carry)
            steps.append(output)
        outputs = tuple(torch.stack(each, 2).flatten(1, 2) for each in zip(*steps, strict=True))
        return self._logits(outputs, state).view(*tokens.shape, -1), outputs

    def start(self, memory: Tensor, beams: int, length: int) -> LSTMState:
        zero = self.words.weight.new_zeros(len(memory), 1, memory.shape[-1])
        seen, carry = self.cell.begin(memory, zero)
        return LSTMState(seen, tuple(each.to(zero.dtype).repeat(1, beams, 1) for each in carry))

    def step(self, tokens: Tensor, state: LSTMState) -> Tensor:
        outputs, state.carry = self.cell(self._embedded(tokens, state), state.seen, state.carry)
        return self._logits(outputs, state).flatten(0, 1)

    def _embedded(self, tokens: Tensor, state: LSTMState) -> Tensor:
        return self.dropout(self.words(tokens)).unflatten(0, state.carry[0].shape[:2])

    def _logits(self, outputs: Tensors, state: LSTMState) -> Tensor:
        return self.head(self.dropout(self.cell.read(outputs, state.seen)))


class LSTMNetwork(Network):
    decoder: LSTMDecoder

    def __init__(self, config: NeuralConfig, encoder: Encoder, words: int, cell: Cell) -> None:
        super().__init__(config, encoder)
        projection = nn.Linear(encoder.width, config.width)
        nn.init.kaiming_normal_(projection.weight)  # so that a patch starts out as loud as a word
        self.visual = nn.Sequential(projection, nn.ReLU())
        self.decoder = LSTMDecoder(cell, config, words)

    def encode(self, images: Tensor) -> Encoding:
        """V: the patches of all views."""
        return Encoding(self.visual(all_patches(self.features(images))))


class LSTMMethod(NeuralMethod[NeuralConfigT]):
    Config = LSTMConfig
    Cell: ClassVar[type[Cell]]
    """Made from the width."""

    @classmethod
    def _learns_labels(cls, config: NeuralConfigT) -> bool:
        return False

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        if preset != "paper":
            return {"learning_rate": 8e-3}
        longer = {"epochs": 30, "min_count": 10} if dataset == "mimic_cxr" else {}
        return {"dropout": 0.5, "learning_rate": 5e-4} | longer

    @torch.no_grad()
    def initialise(self, task: Task) -> None:
        """The head starts at the words' frequencies. An LSTM would otherwise saturate its cells to
        supply them, and one that reads its word through another never recovers."""
        ids, lengths = self.vocabulary.encode(task.reports, self.config.max_length)
        real = ids[np.arange(ids.shape[1]) < lengths[:, None]]
        counts = np.bincount(real, minlength=len(self.vocabulary)) + 1
        bias = self.network.get_parameter("decoder.head.bias")
        bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))

    def build(self, encoder: Encoder) -> Network:
        cell = self.Cell(self.config.width)
        return LSTMNetwork(self.config, encoder, len(self.vocabulary), cell)
