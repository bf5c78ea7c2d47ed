"""Yang et al., "Radiology report generation with a learned knowledge base and multi-modal
alignment" (M2KT): L = L_TT + 0.1 L_VT + 0.1 L_VL."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.kb_align.alignment import triplet_loss
from methods.models.kb_align.config import KBAlignConfig
from methods.models.kb_align.knowledge_base import KnowledgeBase, mean_cosine
from methods.neural.decoder import transformer_decoder, transformer_encoder
from methods.neural.layers import Dropout, SinusoidEmbedding
from methods.neural.network import Batch, Component, Encoder, Encoding, Network
from methods.training import distributed
from metrics.clinical.labels import LABELS


def _kaiming(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class KBAlignNetwork(Network):
    """A part that no loss or token depends on is not built, so the base model is the bare one."""

    def __init__(self, config: KBAlignConfig, encoder: Encoder, words: int) -> None:
        super().__init__(config, encoder)
        self.config, width = config, config.width
        self.visual = nn.Sequential(nn.Linear(encoder.width, width), Dropout(config.dropout))
        self.generator = transformer_encoder(config, config.encoder_layers)
        self.decoder = transformer_decoder(config, words)
        self.reads_reports = bool(config.kb_size or config.textual_weight)
        if config.projections == 2 and (self.reads_reports or config.label_weight):
            self.image_projection = _kaiming(encoder.width, width)
        if self.reads_reports:
            self.words = SinusoidEmbedding(words, width, config.max_length, config.dropout)
            self.report_encoder = transformer_encoder(config, config.report_layers)
        if config.textual_weight:
            self.report_projection = _kaiming(width, width)
        if config.label_weight:
            self.label_head = _kaiming(width, len(LABELS))
        if config.kb_size:
            self.probed = Component("knowledge_base")
            self.knowledge = KnowledgeBase(
                config.kb_size,
                width,
                config.kb_heads,
                config.heads,
                config.attention_dropout,
                config.kb_rate,
                literal=config.kb_memory == "literal",
                writing=config.kb_slots,
            )

    def undecayed_parameters(self) -> Iterable[Tensor]:
        return self.knowledge.sharp_weights() if self.config.kb_size else ()

    def encode_images(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Visual tokens of all views (B, views × patches, width), and z_img (B, width)."""
        patches = self.features(images)[:, :, 1:].flatten(1, 2)
        if self.config.projections == 1:  # equations 1 and 2
            visual = self.visual(patches)
            return visual, visual.mean(1)
        project = getattr(self, "image_projection", self.visual)
        return self.visual(patches), project(patches.mean(1))

    def memory(self, visual: Tensor, image: Tensor, state: Tensor | None) -> Tensor:
        """The visual tokens and the knowledge token (equation 8), encoded together."""
        if state is not None:
            token = self.probed(self.knowledge.read(image, state))
            visual = torch.cat([visual, token.to(visual.dtype)], dim=1)
        return self.generator(visual)

    def encode(self, images: Tensor) -> Encoding:
        visual, image = self.encode_images(images)
        memory = self.memory(visual, image, self.knowledge.state if self.config.kb_size else None)
        chances = self.label_head(image).float().sigmoid() if self.config.label_weight else None
        return Encoding(memory, chances)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, state, logged = self.config, None, {}
        visual, image = self.encode_images(batch.images)
        if self.reads_reports:
            reports = self.report_encoder(self.words(batch.tokens), batch.mask[:, None])
        if config.kb_size:
            state = self.knowledge.write(reports, batch.mask)
            logged["kb_row_length"] = state.norm(dim=1).mean()
            logged["kb_row_cosine"] = mean_cosine(state.detach())
        loss = logged["generation"] = self.generation_loss(self.memory(visual, image, state), batch)
        if config.textual_weight:
            report = self.report_projection(reports[:, 0])
            # A study's negative is the next in the whole batch, whichever rank has it.
            images, texts, labels = (
                distributed.whole(each, batch.shared_size) for each in (image, report, batch.labels)
            )
            logged["textual"] = triplet_loss(images, texts, labels, config.margin == "jaccard")
            loss = loss + config.textual_weight * logged["textual"]
        if config.label_weight:
            logits = self.label_head(image).float()
            logged["label"] = F.binary_cross_entropy_with_logits(logits, batch.labels)
            loss = loss + config.label_weight * logged["label"]
        return {"loss": loss, **logged}
