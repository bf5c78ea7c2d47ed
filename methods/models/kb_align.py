"""Yang et al., "Radiology report generation with a learned knowledge base and multi-modal
alignment" (M2KT): L = L_TT + 0.1 L_VT + 0.1 L_VL."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.config import NeuralConfig
from methods.neural.decoder import transformer_decoder, transformer_encoder
from methods.neural.layers import Attention, Dropout, SinusoidEmbedding
from methods.neural.method import NeuralMethod
from methods.neural.network import Batch, Component, Encoder, Encoding, Network, all_patches
from methods.training import distributed
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS

_SHARPNESS = 6.0
"""The standard deviation of the update's attention logits at the start; torch's gives 1/3."""


@dataclass(frozen=True)
class KBAlignConfig(NeuralConfig):
    """The settings of `KBAlign`. The defaults are the paper's on IU-Xray."""

    encoder_layers: int = setting(3, "depth of the generator's encoder", 1)
    report_layers: int = setting(3, "depth of the report encoder", 1)
    kb_size: int = setting(30, "slots in the knowledge base; 0 for none", 0)
    kb_heads: int = setting(8, "heads in the knowledge base's update", 1)
    kb_memory: Literal["persistent", "literal"] = setting("persistent", "the update rule")
    kb_rate: float = setting(0.01, "persistent memory: the share that one step rewrites", 0, 1)
    textual_weight: float = setting(0.1, "weight of the visual-textual loss", 0)
    label_weight: float = setting(0.1, "weight of the visual-label loss", 0)
    margin: Literal["paper", "jaccard"] = setting("paper", "how label differences set the margin")

    _: KW_ONLY
    projections: int = setting(
        2, "1 is the paper's, for tokens and alignment alike; 2 is its code's", 1, 2, added=True
    )
    kb_slots: Literal["alike", "distinct", "competing"] = setting(
        "alike",
        "persistent memory: distinct starts each slot on words of its own; competing is ours",
        added=True,
    )


def mean_cosine(rows: Tensor) -> Tensor:
    """Between two different rows. It is 1 where a memory stores one thing in all its slots."""
    count = len(rows)
    if count == 1:
        return rows.new_ones(())
    return (F.normalize(rows).sum(0).square().sum() - count) / (count * (count - 1))


def effective_rank(rows: Tensor) -> float:
    """Roy and Vetterli's: about how many independent things a memory stores."""
    singular = torch.linalg.svdvals(rows.cpu().float())
    if not singular.any():
        return 0.0
    return float(torch.special.entr(singular / singular.sum()).sum().exp())


class KnowledgeBase(nn.Module):
    """Equations 6 to 8 of Yang et al. `state` is (slots, width) and is saved with the weights.

    `literal` is the rule as printed: M ← M + LN(MHA(M, T)), whose rows grow without bound.
    Otherwise M = LN(E) + S, where E is a learned table and S a moving average of normalised
    updates, so no row of S is longer than √width.

    Left `alike`, the slots attend evenly to every word, and all store the same mean. `distinct`
    keeps the rule, but starts its attention sharp and asks with E alone, so that what the slots
    share cannot make their questions alike. `competing` is ours: each word is divided among the
    slots, by a softmax over them. Both subtract the slots' mean update, since training makes the
    part that they share so large that the norm would leave little else.
    """

    state: Tensor

    def __init__(self, config: KBAlignConfig) -> None:
        super().__init__()
        slots, width, literal = config.kb_size, config.width, config.kb_memory == "literal"
        self.rate, self.literal, self.writing = config.kb_rate, literal, config.kb_slots
        self.update = Attention(width, config.kb_heads, config.attention_dropout)
        self.reader = Attention(width, config.heads, config.attention_dropout)
        self.norm = nn.LayerNorm(width)
        start = torch.eye(slots, width) if literal else torch.zeros(slots, width)
        self.register_buffer("state", start)
        if not literal:
            self.table = nn.Parameter(nn.init.kaiming_normal_(torch.empty(slots, width)))
            self.query_norm = nn.LayerNorm(width)
        for weight in self.sharp_weights():
            nn.init.normal_(weight, std=(_SHARPNESS / width) ** 0.5)

    def sharp_weights(self) -> list[Tensor]:
        """The weights that keep the slots apart. Their gradient is smaller than the paper's weight
        decay, which would therefore shrink them until the slots were alike again."""
        if self.literal or self.writing == "alike":
            return []
        return [self.update.query.weight, self.update.key.weight]

    def write(self, reports: Tensor, mask: Tensor) -> Tensor:
        """Fold in encoded reports (B, T, width); return the new state, which carries gradient."""
        with torch.autocast(reports.device.type, enabled=False):  # literal rows outgrow bf16
            past = self.state.clone()
            change = distributed.average(self._updates(past, reports.float(), mask).mean(0))
            if self.literal:
                state = past + self.norm(change)
            else:
                if self.writing != "alike" and len(change) > 1:
                    change = change - change.mean(0)
                state = past.lerp(F.layer_norm(change, change.shape[-1:]), self.rate)
        self.state.copy_(state.detach())
        return state

    def _updates(self, past: Tensor, reports: Tensor, mask: Tensor) -> Tensor:
        """What each report would write into each slot (B, slots, width)."""
        if self.literal:
            query = past
        else:
            query = self.query_norm(self.table + past if self.writing == "alike" else self.table)
        query = query.expand(len(reports), -1, -1)
        if self.literal or self.writing != "competing":
            return self.update(query, reports, mask[:, None])
        keys, values = self.update.project(reports)
        asked = self.update.query(query).unflatten(-1, (self.update.heads, -1)).transpose(1, 2)
        shares = (asked @ keys.mT / keys.shape[-1] ** 0.5).softmax(2) * mask[:, None, None]
        # Divided by a slot's mean share, so that a report with none of its words writes little.
        shares = shares / (shares.sum(3, keepdim=True).mean(0, keepdim=True) + 1e-6)
        return self.update.output((shares @ values).transpose(1, 2).flatten(2))

    def read(self, image: Tensor, state: Tensor) -> Tensor:
        """The image vector (B, width) → one knowledge token (B, 1, width)."""
        with torch.autocast(image.device.type, enabled=False):
            memory = state if self.literal else self.norm(self.table) + state
            return self.reader(image.float()[:, None], memory[None])


def margin(labels: Tensor, others: Tensor, jaccard: bool) -> Tensor:
    """Equation 14, for 0/1 labels (B, 14): 0 if they agree, else at least 0.5.

    The differing labels are counted against all 14, or with `jaccard` against those positive in
    either report, as the authors' code does.
    """
    differing = (labels != others).sum(1)
    total = labels.maximum(others).sum(1).clamp(min=1) if jaccard else labels.shape[1]
    return (differing / total).clamp(min=0.5) * (differing > 0)


def triplet_loss(images: Tensor, reports: Tensor, labels: Tensor, jaccard: bool) -> Tensor:
    """Equation 11 on (B, width) vectors, with cross-modal negatives from the next study."""
    images, reports = F.normalize(images.float()), F.normalize(reports.float())
    gap = margin(labels, labels.roll(-1, 0), jaccard) - (images * reports).sum(1)
    wrong_report = (images * reports.roll(-1, 0)).sum(1)
    wrong_image = (images.roll(-1, 0) * reports).sum(1)
    return (F.relu(gap + wrong_report) + F.relu(gap + wrong_image)).mean()


def _kaiming(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class KBAlignNetwork(Network):
    """The network of `KBAlign`. A part that no loss or token depends on is not built, so the base
    model is the bare one."""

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
            self.knowledge = KnowledgeBase(config)

    def undecayed_parameters(self) -> Iterable[Tensor]:
        return self.knowledge.sharp_weights() if self.config.kb_size else ()

    def encode_images(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Visual tokens of all views (B, views × patches, width), and z_img (B, width)."""
        patches = all_patches(self.features(images))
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
        return self._with_extra({"loss": loss, **logged}, visual, batch)


class KBAlign(NeuralMethod[KBAlignConfig]):
    """The method `kb_align`."""

    Config: ClassVar[type[KBAlignConfig]] = KBAlignConfig
    Network: ClassVar[type[KBAlignNetwork]] = KBAlignNetwork
    """The class that `build` makes."""
    _epoch_seconds: ClassVar = {"lite": 0.0027, "compact": 0.0088}

    @classmethod
    def _learns_labels(cls, config: KBAlignConfig) -> bool:
        return bool(config.label_weight or config.textual_weight)  # labels set the latter's margin

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if dataset == "mimic_cxr":
            values["kb_size"] = 60
            if preset == "paper":
                values |= {"epochs": 30, "decay": 0.8, "max_length": 80}
        if preset in ("compact", "paper"):
            values |= {"projections": 1, "kb_slots": "distinct"}
        if preset != "paper":
            values |= {"encoder_layers": 1, "report_layers": 1}
        return values

    def _in_batch_losses(self) -> dict[str, str]:
        return {"visual-textual": "textual_weight=0"} if self.config.textual_weight else {}

    def build(self, encoder: Encoder) -> KBAlignNetwork:
        return self.Network(self.config, encoder, len(self.vocabulary))

    def describe(self) -> dict[str, Any]:
        details = super().describe()
        if self.config.kb_size:
            rank = effective_rank(self.network.get_buffer("knowledge.state"))
            details |= {"kb_memory": self.config.kb_memory, "kb_rank": round(rank, 2)}
        return details


class KBBase(KBAlign):
    """The method `kb_base`: `KBAlign` with its knowledge base and both alignments off."""

    _epoch_seconds: ClassVar = {"lite": 0.0019, "compact": 0.0085}

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        bare = {"kb_size": 0, "textual_weight": 0.0, "label_weight": 0.0}
        return super().preset(preset, dataset) | bare
