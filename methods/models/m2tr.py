"""Nooralahzadeh et al., "Progressive Transformer-based generation of radiology reports" (M2TR).

A meshed-memory Transformer (Cornia et al.) turns the images into concepts, and a text-to-text
Transformer, which never sees an image, turns the concepts into the report.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.device import send
from methods.interface import Task
from methods.neural.config import NeuralConfig
from methods.neural.decoder import transformer_decoder, transformer_encoder
from methods.neural.inheritance import StoredModel
from methods.neural.layers import Attention, KeysValues, SinusoidEmbedding, xavier
from methods.neural.method import NeuralMethod
from methods.neural.network import Batch, Component, Encoder, Encoding, Network, all_patches
from methods.neural.search import beam_search
from methods.neural.vocabulary import BOUNDARY, Vocabulary
from metrics.base.settings import setting
from metrics.clinical.findings import extract_findings
from metrics.clinical.findings.vocabulary import COMPARISON

_PREFIXES = {"present": "", "absent": "no_", "uncertain": "possible_"}
_CONCEPT_BEAMS = 3


@dataclass(frozen=True)
class M2TRConfig(NeuralConfig):
    encoder_layers: int = setting(3, "depth of the image encoder's Transformer", 1)
    memory_slots: int = setting(40, "learned keys and values in each of its layers", 0)
    concept_layers: int = setting(3, "depth of the concepts' decoder, and of their encoder", 1)
    max_concepts: int = setting(32, "tokens in a study's concepts, start and end included", 3, 512)


def concepts(report: str) -> str:
    """A word for each finding with its negation, followed by a word for each of its attributes."""
    phrases = [
        (_PREFIXES[each.presence] + each.name, each.severity, each.side, *each.zones)
        for each in extract_findings(report)
        if each.name != COMPARISON  # no image shows what a prior study did
    ]
    words = (word for phrase in dict.fromkeys(phrases) for word in phrase if word)
    return " ".join(word.replace(" ", "_") for word in words)


class MemoryAttention(Attention):
    """Self-attention whose keys and values are extended by learned slots."""

    def __init__(self, config: M2TRConfig) -> None:
        super().__init__(config.width, config.heads, config.attention_dropout)
        xavier(self)
        size = config.width // config.heads
        self.slots = nn.Parameter(
            torch.randn(2, config.heads, config.memory_slots, size) / size**0.5
        )

    def project(self, source: Tensor) -> KeysValues:
        own = torch.stack(super().project(source))
        slots = self.slots[:, None].expand(-1, len(source), -1, -1, -1).to(own.dtype)
        return KeysValues(*torch.cat([own, slots], dim=3))


class MeshedAttention(Attention):
    """Σᵢ αᵢ ⊙ Cᵢ / √N, where Cᵢ is the attention over the i-th of N encoder layers, and the gate αᵢ
    is σ(Wᵢ [x, Cᵢ]). The source holds the layers' outputs one after another."""

    def __init__(self, config: M2TRConfig) -> None:
        width = config.width
        super().__init__(width, config.heads, config.attention_dropout)
        self.gates = nn.ModuleList(
            nn.Linear(2 * width, width) for _ in range(config.encoder_layers)
        )
        xavier(self)

    def forward(
        self,
        x: Tensor,
        source: Tensor | KeysValues,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        projected = self.project(source) if isinstance(source, Tensor) else source
        keys, values = (each.chunk(len(self.gates), dim=2) for each in projected)
        gated = []
        for gate, *layer in zip(self.gates, keys, values, strict=True):
            read = super().forward(x, KeysValues(*layer))
            gated.append(gate(torch.cat([x, read], dim=-1)).sigmoid() * read)
        return torch.stack(gated).sum(0) / len(gated) ** 0.5


class M2TRNetwork(Network):
    """The network of `M2TR`. The two stages share no weights, and both train on true concepts."""

    targets: Tensor
    """(training studies, max_concepts): start, concepts, end, padding."""

    def __init__(self, config: M2TRConfig, encoder: Encoder, words: int, concepts: int) -> None:
        super().__init__(config, encoder)
        width, self.length = config.width, config.max_concepts
        self.visual = nn.Sequential(nn.Linear(encoder.width, width), nn.ReLU(), nn.LayerNorm(width))
        self.meshed = transformer_encoder(config, config.encoder_layers)
        for block in self.meshed.blocks:
            block.self_attention = MemoryAttention(config)
        sizes = replace(config, decoder_layers=config.concept_layers, max_length=self.length)
        self.concept_decoder = transformer_decoder(sizes, concepts)
        for block in self.concept_decoder.stack.blocks:
            block.cross_attention = MeshedAttention(config)

        self.concept_embedding = SinusoidEmbedding(concepts, width, self.length, config.dropout)
        self.concept_encoder = transformer_encoder(config, config.concept_layers)
        self.probed = Component("concepts")
        self.decoder = transformer_decoder(config, words)

    def look(self, images: Tensor) -> Tensor:
        """Every encoder layer's output: (B, layers × views × patches, width)."""
        x = self.visual(all_patches(self.features(images)))
        return self.meshed.norm(torch.cat([x := block(x) for block in self.meshed.blocks], dim=1))

    def read(self, concepts: Tensor) -> Tensor:
        """Padded concepts (B, max_concepts − 1) → all that the report is written from."""
        return self.probed(self.concept_encoder(self.concept_embedding(concepts)))

    def encode(self, images: Tensor) -> Encoding:
        length = self.length - 1
        with torch.no_grad():
            found = beam_search(self.concept_decoder, self.look(images), _CONCEPT_BEAMS, length)
        padded = np.array([row + [BOUNDARY] * (length - len(row)) for row in found], np.int64)
        concepts = send(padded, str(images.device))
        return Encoding(self.read(concepts), evidence={"concepts": concepts})

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        tokens = self.targets[batch.rows].long()
        given, wanted = tokens[:, :-1], tokens[:, 1:]
        is_padding = given == BOUNDARY
        is_padding[:, 0] = False  # the start
        logits = self.concept_decoder(given, self.look(batch.images)).float()
        concept = F.cross_entropy(
            logits.flatten(0, 1), wanted.masked_fill(is_padding, -100).flatten()
        )
        memory = self.read(wanted)
        generation = self.generation_loss(memory, batch)
        losses = {"loss": concept + generation, "concepts": concept, "generation": generation}
        return self._with_extra(losses, memory, batch)


class M2TR(NeuralMethod[M2TRConfig]):
    """The method `m2tr`."""

    Config = M2TRConfig
    _epoch_seconds: ClassVar = {"lite": 0.0033, "compact": 0.0091}

    @classmethod
    def _learns_labels(cls, config: M2TRConfig) -> bool:
        return False

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        if preset == "paper":
            return {}
        return {"encoder_layers": 2, "concept_layers": 1, "memory_slots": 8, "max_concepts": 20}

    @property
    def concepts(self) -> Vocabulary:
        return Vocabulary(self.assets["concepts"])

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self._targets = [concepts(report) for report in task.reports]
        self.assets["concepts"] = Vocabulary.of_words(self._targets, self.config.min_count).tokens

    def build(self, encoder: Encoder) -> M2TRNetwork:
        return M2TRNetwork(self.config, encoder, len(self.vocabulary), len(self.concepts))

    def initialise(self, task: Task) -> None:
        table, _ = self.concepts.encode(self._targets, self.config.max_concepts)
        self.network.register_buffer("targets", torch.from_numpy(table), persistent=False)

    def explain(self, evidence: dict[str, Tensor]) -> dict[str, Any]:
        tokens = self.assets["concepts"]
        found = [tokens[i - 1] for i in evidence["concepts"].tolist() if i != BOUNDARY]
        return {"concepts": [token.replace("_", " ") for token in found]}

    def _named_rows(self, source: StoredModel) -> dict[str, tuple[list[str], list[str]]]:
        rows = ["", *self.assets["concepts"]], ["", *source.facts["assets"].get("concepts", [])]
        own = ("concept_embedding.words", "concept_decoder.embedding.words", "concept_decoder.head")
        return super()._named_rows(source) | dict.fromkeys(own, rows)
