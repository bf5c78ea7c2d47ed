"""The public parts that a neural plug-in builds on."""

from methods.neural.config import NeuralConfig
from methods.neural.decoder import transformer_decoder, transformer_encoder
from methods.neural.method import NeuralMethod
from methods.neural.network import Batch, Component, Encoder, Encoding, Network

__all__ = [
    "Batch",
    "Component",
    "Encoder",
    "Encoding",
    "Network",
    "NeuralConfig",
    "NeuralMethod",
    "transformer_decoder",
    "transformer_encoder",
]
