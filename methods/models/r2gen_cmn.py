"""Chen et al., "Cross-modal memory networks for radiology report generation" (CMN)."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.r2gen import R2Gen, R2GenConfig, R2GenNetwork
from methods.neural.decoder import TransformerDecoder
from methods.neural.layers import Attention, xavier
from methods.neural.network import Encoder, Encoding, Network, all_patches
from metrics.base.errors import InputError
from metrics.base.settings import setting


@dataclass(frozen=True)
class CMNConfig(R2GenConfig):
    shared_slots: int = setting(2048, "slots in the memory that patches and words share", 1)
    responding_slots: int = setting(32, "the best slots, which alone answer a query's head", 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.responding_slots > self.shared_slots:
            raise InputError(f"responding_slots must be at most shared_slots={self.shared_slots}")


class CrossModalMemory(Attention):
    """x (…, width) → x plus the response of the slots that are most like it."""

    def __init__(self, config: CMNConfig) -> None:
        super().__init__(config.width, config.heads, config.attention_dropout)
        xavier(self)
        self.responding = config.responding_slots
        self.slots = nn.Parameter(torch.randn(1, config.shared_slots, config.width))

    def weights(self, x: Tensor, keys: Tensor) -> Tensor:
        """(1, heads, queries, slots), of which `responding` in each row are not 0."""
        queries = self._split(self.query(x).view(1, -1, x.shape[-1]))
        scores = queries * keys.shape[-1] ** -0.5 @ keys.mT
        best, slots = scores.topk(self.responding, sorted=False)
        kept = F.dropout(best.softmax(-1), self.dropout, self.training)
        return torch.zeros_like(scores).scatter_(-1, slots, kept.to(scores.dtype))

    def respond(self, x: Tensor) -> Tensor:
        keys, values = self.project(self.slots)
        return x + self.output((self.weights(x, keys) @ values).transpose(1, 2).reshape(x.shape))


class RespondedEmbedding(nn.Module):
    def __init__(self, embedding: nn.Module, memory: CrossModalMemory) -> None:
        super().__init__()
        self.embedding, self.memory = embedding, memory

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        return self.memory.respond(self.embedding(tokens, start))


class CMNNetwork(R2GenNetwork):
    decoder: TransformerDecoder

    def __init__(self, config: CMNConfig, encoder: Encoder, words: int) -> None:
        super().__init__(config, encoder, words)
        # The decoder alone holds the memory, so that its weights are saved once.
        memory = CrossModalMemory(config)
        self.decoder.embedding = RespondedEmbedding(self.decoder.embedding, memory)

    def encode(self, images: Tensor) -> Encoding:
        patches = self.visual(all_patches(self.features(images)))
        memory = cast(CrossModalMemory, self.decoder.embedding.memory)
        return Encoding(self.transformer(memory.respond(patches)))


class R2GenCMN(R2Gen):
    Config = CMNConfig
    config: CMNConfig
    _epoch_seconds: ClassVar = {"compact": 0.0097}

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        if preset == "paper":
            return super()._own_preset(preset, dataset) | {"memory_slots": 0}
        # Four slots for each unit of width, as in the paper.
        slots = 256 if preset == "tiny" else 512
        return {"memory_slots": 0, "shared_slots": slots, "encoder_layers": 1, "visual_dropout": 0}

    def build(self, encoder: Encoder) -> Network:
        return CMNNetwork(self.config, encoder, len(self.vocabulary))
