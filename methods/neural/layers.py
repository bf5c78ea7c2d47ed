"""Transformer layers shared by every method. Masks are True where attention is allowed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class KeysValues(NamedTuple):
    """Each (B, heads, positions, head width)."""

    keys: Tensor
    values: Tensor


class Dropout(nn.Dropout):
    """On a CPU torch draws a random number per element, which takes a fifth of a narrow model's
    step. This draws 64 bits at a time and gives each element 16 of them."""

    def forward(self, x: Tensor) -> Tensor:
        eager_cpu = x.device.type == "cpu" and not torch.compiler.is_compiling()
        if not (self.training and self.p and eager_cpu):
            return super().forward(x)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= round((self.p - 0.5) * 2**16)
        return x * kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))


class Attention(nn.Module):
    """Multi-head attention, with the source's projection separate so that it can be cached."""

    def __init__(self, width: int, heads: int, dropout: float, source_width: int = 0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(source_width or width, width)
        self.value = nn.Linear(source_width or width, width)
        self.output = nn.Linear(width, width)

    def project(self, source: Tensor) -> KeysValues:
        return KeysValues(self._split(self.key(source)), self._split(self.value(source)))

    def forward(
        self,
        x: Tensor,
        source: Tensor | KeysValues,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        """x (B, queries, width). `mask` broadcasts to (B, queries, positions).

        x may hold several consecutive rows for each row of the source: beams share one image.
        """
        keys, values = self.project(source) if isinstance(source, Tensor) else source
        attended = F.scaled_dot_product_attention(
            self._split(self.query(x).reshape(len(keys), -1, x.shape[-1])),
            keys,
            values,
            attn_mask=None if mask is None else mask[:, None],
            dropout_p=self.dropout if self.training else 0.0,
            is_causal=causal,
        )
        return self.output(attended.transpose(1, 2).reshape(x.shape))

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Block(nn.Module):
    """Self-attention, cross-attention and a feed-forward layer; either attention is optional.

    Pre-norm with ReLU by default, x + f(LN(x)). With `bert`, post-norm with GELU, LN(x + f(x)).
    """

    def __init__(
        self,
        width: int,
        heads: int,
        feedforward: int,
        dropout: float,
        attention_dropout: float,
        *,
        attend_self: bool = True,
        source_width: int = 0,
        bert: bool = False,
        norm: Callable[[int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        norm = norm or (lambda size: nn.LayerNorm(size, eps=1e-12 if bert else 1e-6))
        self.bert, self.attend_self = bert, attend_self
        if attend_self:
            self.self_attention = Attention(width, heads, attention_dropout)
            self.self_norm = norm(width)
        if source_width:
            self.cross_attention = Attention(width, heads, attention_dropout, source_width)
            self.cross_norm = norm(width)
        self.feedforward = nn.Sequential(
            nn.Linear(width, feedforward),
            nn.GELU() if bert else nn.ReLU(),
            nn.Identity() if bert else Dropout(dropout),
            nn.Linear(feedforward, width),
        )
        self.feedforward_norm = norm(width)
        self.dropout = Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        source: Tensor | KeysValues | None = None,
        source_mask: Tensor | None = None,
        *,
        causal: bool = False,
        cache: KeysValues | None = None,
        condition: Tensor | None = None,
        first_only: bool = False,
    ) -> Tensor:
        """With `cache`, x is one position: it is written to the cache's last and attends to all.

        A `condition` is passed to the norms. Without a `source`, cross-attention is skipped.
        `first_only` computes position 0 alone, for a last layer of which no more is read.
        """
        extra = () if condition is None else (condition,)

        def add(x: Tensor, norm: nn.Module, layer: Callable[[Tensor], Tensor]) -> Tensor:
            change = self.dropout(layer(x if self.bert else norm(x, *extra)))
            x = (x[:, :1] if first_only else x) + change
            return norm(x, *extra) if self.bert else x

        def attend_self(y: Tensor) -> Tensor:
            if cache is None:
                return self.self_attention(y[:, :1] if first_only else y, y, mask, causal)
            cache.keys[:, :, -1:], cache.values[:, :, -1:] = self.self_attention.project(y)
            return self.self_attention(y, cache)

        if self.attend_self:
            x = add(x, self.self_norm, attend_self)
        if source is not None:
            x = add(x, self.cross_norm, lambda y: self.cross_attention(y, source, source_mask))
        return add(x, self.feedforward_norm, self.feedforward)


class Stack(nn.Module):
    """Blocks in sequence; pre-norm ones are followed by one more LN."""

    def __init__(self, width: int, layers: int, block: Callable[[], Block]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(block() for _ in range(layers))
        self.norm = nn.Identity() if self.blocks[0].bert else nn.LayerNorm(width, eps=1e-6)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        source: Tensor | None = None,
        source_mask: Tensor | None = None,
    ) -> Tensor:
        for block in self.blocks:
            x = block(x, mask, source, source_mask)
        return self.norm(x)


class SinusoidEmbedding(nn.Module):
    """Word embedding × √width plus sinusoidal positions, then dropout."""

    positions: Tensor

    def __init__(self, words: int, width: int, length: int, dropout: float) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        nn.init.xavier_uniform_(self.words.weight)
        self.dropout = Dropout(dropout)
        angles = torch.arange(length)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
        table = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]
        self.register_buffer("positions", table, persistent=False)

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        scaled = self.words(tokens) * math.sqrt(self.words.embedding_dim)
        return self.dropout(scaled + self.positions[start : start + tokens.shape[1]])


def xavier(module: nn.Module) -> None:
    for parameter in module.parameters():
        if parameter.ndim > 1:
            nn.init.xavier_uniform_(parameter)
