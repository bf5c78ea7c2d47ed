"""DCL with one more loss: its image features must also predict the 14 labels.

python -m bench run --methods docs/examples/own_loss.py:LabelledDCL --set label_weight=0.5
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from methods import setting
from methods.toolkit import DCL, Batch, DCLConfig, DCLNetwork
from metrics import LABELS


@dataclass(frozen=True)
class LabelledConfig(DCLConfig):
    label_weight: float = setting(1.0, "weight of the label loss", low=0)


class LabelledNetwork(DCLNetwork):
    def __init__(self, config: LabelledConfig, *arguments: Any) -> None:
        super().__init__(config, *arguments)
        self.label_head = nn.Linear(config.width, len(LABELS))

    def extra_losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        logits = self.label_head(features.mean(1)).float()
        loss = F.binary_cross_entropy_with_logits(logits, batch.labels)
        return {"label": self.config.label_weight * loss}


class LabelledDCL(DCL):
    Config = LabelledConfig
    Network = LabelledNetwork
