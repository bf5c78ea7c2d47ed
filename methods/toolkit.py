"""The public parts that a neural plug-in builds on, and the papers' methods to subclass."""

from methods.models.dcl.config import DCLConfig
from methods.models.dcl.graph import FixedGraph
from methods.models.dcl.method import DCL, DCLBase
from methods.models.dcl.network import DCLNetwork
from methods.models.kb_align import KBAlign, KBAlignConfig, KBAlignNetwork, KBBase
from methods.neural.config import NeuralConfig
from methods.neural.decoder import Decoder, DecoderState, transformer_decoder, transformer_encoder
from methods.neural.method import NeuralMethod
from methods.neural.network import Batch, Component, Encoder, Encoding, Network

__all__ = [
    "DCL",
    "Batch",
    "Component",
    "DCLBase",
    "DCLConfig",
    "DCLNetwork",
    "Decoder",
    "DecoderState",
    "Encoder",
    "Encoding",
    "FixedGraph",
    "KBAlign",
    "KBAlignConfig",
    "KBAlignNetwork",
    "KBBase",
    "Network",
    "NeuralConfig",
    "NeuralMethod",
    "transformer_decoder",
    "transformer_encoder",
]
