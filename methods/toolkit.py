"""The public parts that a neural plug-in builds on."""

from methods.decoder import transformer_decoder, transformer_encoder
from methods.network import Batch, Encoder, Encoding, Network
from methods.neural import NeuralMethod
from methods.neural_config import NeuralConfig

__all__ = [
    "Batch",
    "Encoder",
    "Encoding",
    "Network",
    "NeuralConfig",
    "NeuralMethod",
    "transformer_decoder",
    "transformer_encoder",
]
