"""kb_align and its base model."""

from typing import Any, ClassVar

from methods.models.kb_align.config import KBAlignConfig, kb_align_preset
from methods.models.kb_align.knowledge_base import effective_rank
from methods.models.kb_align.network import KBAlignNetwork
from methods.neural.method import NeuralMethod
from methods.neural.network import Encoder, Network


class KBAlign(NeuralMethod[KBAlignConfig]):
    Config = KBAlignConfig
    _epoch_seconds: ClassVar = {"lite": 0.0027, "compact": 0.0128}

    @classmethod
    def _learns_labels(cls, config: KBAlignConfig) -> bool:
        return bool(config.label_weight or config.textual_weight)  # labels set the latter's margin

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        return kb_align_preset(preset, dataset)

    def _in_batch_losses(self) -> dict[str, str]:
        return {"visual-textual": "textual_weight=0"} if self.config.textual_weight else {}

    def build(self, encoder: Encoder) -> Network:
        return KBAlignNetwork(self.config, encoder, len(self.vocabulary))

    def describe(self) -> dict[str, Any]:
        details = super().describe()
        if self.config.kb_size:
            rank = effective_rank(self.network.get_buffer("knowledge.state"))
            details |= {"kb_memory": self.config.kb_memory, "kb_rank": round(rank, 2)}
        return details


class KBBase(KBAlign):
    _epoch_seconds: ClassVar = {"lite": 0.0019, "compact": 0.0124}

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        bare = {"kb_size": 0, "textual_weight": 0.0, "label_weight": 0.0}
        return super().preset(preset, dataset) | bare
