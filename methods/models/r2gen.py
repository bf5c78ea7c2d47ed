"""Chen et al., "Generating radiology reports via memory-driven Transformer" (R2Gen)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.config import NeuralConfig
from methods.neural.decoder import transformer_decoder, transformer_encoder
from methods.neural.layers import Attention, Dropout, xavier
from methods.neural.method import NeuralMethod
from methods.neural.network import Encoder, Encoding, Network, all_patches
from metrics.base.settings import setting


@dataclass(frozen=True)
class R2GenConfig(NeuralConfig):
    encoder_layers: int = setting(3, "depth of the encoder", 1)
    visual_dropout: float = setting(0.5, "dropout on the projected visual tokens", 0, 0.95)
    memory_slots: int = setting(3, "slots in the relational memory; 0 is a plain Transformer", 0)


class RelationalMemory(nn.Module):
    """(embedded token (B, width), M (B, slots × width) or None at the start) → the next M."""

    def __init__(self, slots: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.slots = slots
        self.attention = Attention(width, heads, dropout)
        self.refine = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.token_gates = nn.Linear(width, 2 * width)
        self.memory_gates = nn.Linear(width, 2 * width)
        xavier(self)

    def forward(self, token: Tensor, carry: Tensor | None) -> Tensor:
        count, width = token.shape
        if carry is None:
            memory = (
                torch.eye(self.slots, width, device=token.device)
                .to(token.dtype)
                .expand(count, -1, -1)
            )
        else:
            memory = carry.view(count, self.slots, width)
        attended = memory + self.attention(memory, torch.cat([memory, token[:, None]], dim=1))
        proposal = attended + self.refine(attended)
        gates = self.token_gates(token)[:, None] + self.memory_gates(memory.tanh())
        write, keep = gates.sigmoid().chunk(2, dim=-1)
        return (write * proposal.tanh() + keep * memory).flatten(1)


class ConditionalNorm(nn.Module):
    """(γ + g(m)) ⊙ LN₀(x) + β + b(m), for x (B, T, width) and m (B, T, slots × width)."""

    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.scale, self.shift = self._network(width, slots), self._network(width, slots)

    @staticmethod
    def _network(width: int, slots: int) -> nn.Module:
        first, second = nn.Linear(slots * width, width), nn.Linear(width, width)
        for layer in (first, second):
            nn.init.constant_(layer.bias, 0.1)
        return nn.Sequential(first, nn.ReLU(), second)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        normal = F.layer_norm(x, x.shape[-1:], eps=1e-6)
        return (self.weight + self.scale(memory)) * normal + self.bias + self.shift(memory)


class R2GenNetwork(Network):
    def __init__(self, config: R2GenConfig, encoder: Encoder, words: int) -> None:
        super().__init__(config, encoder)
        width, slots = config.width, config.memory_slots
        self.visual = nn.Sequential(
            nn.Linear(encoder.width, width), nn.ReLU(), Dropout(config.visual_dropout)
        )
        self.transformer = transformer_encoder(config, config.encoder_layers)
        if slots:
            memory = RelationalMemory(slots, width, config.heads, config.attention_dropout)
            self.decoder = transformer_decoder(
                config, words, lambda size: ConditionalNorm(size, slots), memory
            )
        else:
            self.decoder = transformer_decoder(config, words)

    def encode(self, images: Tensor) -> Encoding:
        patches = all_patches(self.features(images))
        return Encoding(self.transformer(self.visual(patches)))


class R2Gen(NeuralMethod[R2GenConfig]):
    Config = R2GenConfig
    _epoch_seconds: ClassVar = {"lite": 0.0053, "compact": 0.0150}

    @classmethod
    def _learns_labels(cls, config: R2GenConfig) -> bool:
        return False

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        if preset != "paper":
            # Its memory and conditional norms cost five plain decoders.
            narrow = {"width": 96, "feedforward": 192} if preset == "lite" else {}
            return {"encoder_layers": 1, "visual_dropout": 0.0, **narrow}
        if dataset == "mimic_cxr":
            return {"clip": 0.1, "epochs": 30, "decay": 0.8, "min_count": 10}
        return {"clip": 0.1, "epochs": 100, "decay": 0.1, "decay_epochs": 50, "patience": 50}

    def build(self, encoder: Encoder) -> Network:
        return R2GenNetwork(self.config, encoder, len(self.vocabulary))
