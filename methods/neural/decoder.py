"""The report decoder: teacher-forced for training, and one cached position at a time for search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.device import send
from methods.neural.config import NeuralConfig
from methods.neural.layers import Block, KeysValues, SinusoidEmbedding, Stack, xavier

Encoded = tuple[NDArray[Any], NDArray[Any]]
"""Token rows and their lengths, as `Vocabulary.encode` gives them."""
_ROWS = 512


class DecoderState(Protocol):
    """What a `Decoder` keeps between steps. Rows are studies × beams, a study's beams together."""

    def select(self, rows: Tensor, studies: Tensor | None) -> None:
        """Continue from `rows`, in place; a row may be taken twice. `studies` says which remain,
        if any have been dropped."""


class Decoder(Protocol):
    """What training and search ask of `Network.decoder`. Any `nn.Module` with these members will
    do, and need not inherit from this. Token 0 both starts and ends a report."""

    @property
    def head(self) -> nn.Module:
        """Its last layer has a row for each word. `init_from` matches those rows by word, and
        those of any `nn.Embedding` called `words`."""

    def __call__(self, tokens: Tensor, memory: Tensor) -> Tensor: ...

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        """tokens (B, T) and memory (studies, S, width) → the logits of each next token
        (B, T, words). B is a multiple of the studies, and a study's texts are consecutive."""

    def start(self, memory: Tensor, beams: int, length: int) -> DecoderState:
        """The state before the first of at most `length` steps, with `beams` rows for a study."""

    def step(self, tokens: Tensor, state: Any) -> Tensor:
        """The latest token of each row (rows,) → the next one's logits (rows, words), as `forward`
        would give them. It advances `state` in place."""


@dataclass
class TransformerState:
    sources: list[KeysValues]
    """Each layer's cross-attention keys, one row per study."""
    cache: Tensor
    """(layers, 2, rows, heads, length, head width), preallocated."""
    carry: Tensor | None = None
    position: int = 0

    def select(self, rows: Tensor, studies: Tensor | None) -> None:
        if studies is not None:
            self.sources = [KeysValues(k[studies], v[studies]) for k, v in self.sources]
        # Most beams extend themselves, so only the rows that change places are copied.
        moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
        filled = self.cache[..., : self.position, :]
        filled.index_copy_(2, moved, filled.index_select(2, rows[moved]))
        self.cache = self.cache[:, :, : len(rows)]
        if self.carry is not None:
            self.carry = self.carry[rows]


class TransformerDecoder(nn.Module):
    """A `recurrence` maps (embedded token, carry) to the carry that conditions the norms."""

    def __init__(
        self,
        embedding: nn.Module,
        stack: Stack,
        head: nn.Module,
        recurrence: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.embedding, self.stack, self.head, self.recurrence = embedding, stack, head, recurrence

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        x = self.embedding(tokens)
        condition = None
        if self.recurrence is not None:
            carry = None
            condition = torch.stack([carry := self.recurrence(t, carry) for t in x.unbind(1)], 1)
        for block in self.stack.blocks:
            x = block(x, source=memory, causal=True, condition=condition)
        return self.head(self.stack.norm(x))

    def start(self, memory: Tensor, beams: int, length: int) -> TransformerState:
        blocks = cast(list[Block], list(self.stack.blocks))
        projected = [block.cross_attention.project(memory) for block in blocks]
        sources = [KeysValues(k.contiguous(), v.contiguous()) for k, v in projected]
        keys = sources[0].keys
        shape = (len(blocks), 2, len(memory) * beams, keys.shape[1], length, keys.shape[3])
        return TransformerState(sources, keys.new_empty(shape))

    def step(self, tokens: Tensor, state: TransformerState) -> Tensor:
        x = self.embedding(tokens[:, None], state.position)
        state.position += 1
        if self.recurrence is not None:
            state.carry = self.recurrence(x[:, 0], state.carry)
        condition = None if state.carry is None else state.carry[:, None]
        caches = state.cache[..., : state.position, :]
        for block, source, cache in zip(self.stack.blocks, state.sources, caches, strict=True):
            x = block(x, source=source, cache=KeysValues(cache[0], cache[1]), condition=condition)
        return self.head(self.stack.norm(x[:, 0]))


def transformer_decoder(
    config: NeuralConfig,
    words: int,
    norm: Callable[[int], nn.Module] | None = None,
    recurrence: nn.Module | None = None,
) -> TransformerDecoder:
    """The pre-norm decoder of R2Gen and its descendants, reading a memory of `config.width`.

    words: the size of the vocabulary, `len(method.vocabulary)`.
    norm: makes each block's normalisation from its width, in place of LayerNorm.
    recurrence: maps (embedded token, carry) to the next carry, which each `norm` is also given.
    """
    width = config.width
    sizes = (width, config.heads, config.feedforward, *config.dropouts)
    stack = Stack(
        width,
        config.decoder_layers,
        lambda: Block(*sizes, source_width=width, norm=norm),
    )
    xavier(stack)
    embedding = SinusoidEmbedding(words, width, config.max_length, config.dropout)
    return TransformerDecoder(embedding, stack, nn.Linear(width, words), recurrence)


def transformer_encoder(config: NeuralConfig, layers: int) -> Stack:
    """`layers` pre-norm self-attention blocks, which map (B, S, `config.width`) to the same."""
    width = config.width
    stack = Stack(
        width, layers, lambda: Block(width, config.heads, config.feedforward, *config.dropouts)
    )
    xavier(stack)
    return stack


def own_likelihoods(decoder: Decoder, memory: Tensor, texts: Encoded) -> NDArray[np.float64]:
    """Each text's log-probability. A row of `memory` may have several consecutive texts."""
    ids, lengths = texts
    tokens = send(ids[:, : lengths.max()].astype(np.int64), str(memory.device))
    chances = decoder(tokens[:, :-1], memory).float().log_softmax(-1)
    each = chances.gather(2, tokens[:, 1:, None])[..., 0].cpu().double().numpy()
    return (each * (np.arange(1, lengths.max()) < lengths[:, None])).sum(1)


def opening_likelihoods(decoder: Decoder, memory: Tensor, texts: Encoded) -> NDArray[np.float64]:
    """(studies, texts): the log-probability that a study's report begins with each text."""
    ids, lengths = texts[0], texts[1] - 1  # without the end: a report goes on after them
    if not len(ids):
        return np.zeros((len(memory), 0))
    parts = []
    for part in torch.split(memory, max(1, _ROWS // len(ids))):
        repeated = np.tile(ids, (len(part), 1)), np.tile(lengths, len(part))
        parts.append(own_likelihoods(decoder, part, repeated).reshape(len(part), -1))
    return np.concatenate(parts)
