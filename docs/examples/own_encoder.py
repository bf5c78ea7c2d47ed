"""DCL on one of torchvision's CNNs, by default the DenseNet-121 that CheXNet uses.

python -m bench run --methods docs/examples/own_encoder.py:VisionDCL --set cnn=squeezenet1_1
"""

from dataclasses import dataclass

from torch import nn
from torchvision.models import get_model

from methods import setting
from methods.toolkit import DCL, DCLConfig


@dataclass(frozen=True)
class VisionConfig(DCLConfig):
    cnn: str = setting("densenet121", "a torchvision model that has the part `features`")


class VisionDCL(DCL):
    Config = VisionConfig

    def make_encoder(self, pretrained: bool) -> nn.Module:
        return get_model(self.config.cnn, weights="DEFAULT" if pretrained else None).features
