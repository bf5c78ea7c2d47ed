"""A neural plug-in: the decoder reads a few learned summaries of the image, not every patch.

python -m bench run --methods docs/examples/pooled.py:Pooled --set summaries=8
"""

from dataclasses import dataclass

from torch import Tensor, nn

from methods import setting
from methods.toolkit import (
    Encoder,
    Encoding,
    Network,
    NeuralConfig,
    NeuralMethod,
    transformer_decoder,
)


@dataclass(frozen=True)
class PooledConfig(NeuralConfig):
    summaries: int = setting(4, "tokens that the decoder reads", low=1)


class PooledNetwork(Network):
    """The default loss is the generation loss; override `extra_losses` to add others."""

    def __init__(self, config: PooledConfig, encoder: Encoder, words: int) -> None:
        super().__init__(config, encoder)
        self.relevance = nn.Linear(encoder.width, config.summaries)
        self.project = nn.Linear(encoder.width, config.width)
        self.decoder = transformer_decoder(config, words)

    def encode(self, images: Tensor) -> Encoding:
        tokens = self.features(images).flatten(1, 2)  # (B, views × tokens, encoder.width)
        weights = self.relevance(tokens).softmax(dim=1)  # (B, views × tokens, summaries)
        return Encoding(self.project(weights.transpose(1, 2) @ tokens))


class Pooled(NeuralMethod[PooledConfig]):
    Config = PooledConfig

    def build(self, encoder: Encoder) -> Network:
        return PooledNetwork(self.config, encoder, len(self.vocabulary))
