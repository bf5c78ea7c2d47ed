"""DCL's settings, and the presets' values for them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from methods.neural.config import NeuralConfig
from metrics.base.errors import InputError
from metrics.base.settings import setting


@dataclass(frozen=True)
class DCLConfig(NeuralConfig):
    """The settings of `DCL`."""

    graph: Literal["dynamic", "static", "none"] = setting("dynamic", "grown, fixed, or no graph")
    graph_layers: int = setting(2, "depth of the graph encoder and of graph attention", 1)
    graph_heads: int = setting(6, "heads in the graph modules", 1)
    graph_feedforward: int = setting(1024, "feed-forward width in the graph modules", 1)
    max_nodes: int = setting(50, "nodes in a grown graph", 28, 256)
    entities: str = setting("builtin", "builtin, stanza, or a JSON file", file=True)
    triplets: str = setting("builtin", "builtin, or a RadGraph or DCL JSON file", file=True)
    max_triplets: int = setting(30, "triplets kept per report", 1, 200)
    retrieved: int = setting(3, "reports retrieved per study", 1, 20)
    retrieval: Literal["learned", "random"] = setting("learned", "random is a control")
    rebuild_queue: bool = setting(False, "retrieve from all of training, re-encoded each epoch")

    text_model: str = setting(
        "allenai/scibert_scivocab_uncased", "a BERT: hub name or folder", weights=True
    )
    text_use: Literal["encoder", "embeddings", "none"] = setting(
        "encoder", "take all of text_model, only its pieces and word embeddings, or nothing"
    )
    text_pretrained: bool = setting(True, "false keeps text_model's tokenizer but not its weights")
    report_layers: int = setting(2, "depth of the report encoder, unless it is text_model", 1)

    irc: bool = setting(True, "image-report contrastive loss")
    irm: bool = setting(True, "image-report matching loss")
    contrast_after_graph: bool = setting(False, "take IRC's image vector after graph attention")
    projection_width: int = setting(256, "width of the contrastive vectors", 1)
    queue_size: int = setting(1380, "entries in the contrastive and retrieval queues", 1)
    momentum: float = setting(0.995, "momentum of the key encoders", 0, 1)
    temperature: float = setting(0.07, "starting value of the learned temperature", 0.001, 0.5)
    soft_targets: float = setting(0.4, "share of the contrastive target taken from momentum", 0, 1)

    _: KW_ONLY
    node_names: Literal["exact", "synonyms"] = setting(
        "exact", "synonyms lets cardiac meet the node heart, and so on", added=True
    )
    negation: Literal["ignored", "marked"] = setting(
        "ignored", "marked is ours: the graph tells stated findings from denied ones", added=True
    )
    exclude: Literal["study", "patient"] = setting(
        "study", "whose reports a training study may not retrieve: its own", added=True
    )
    irc_weight: float = setting(1.0, "weight of the contrastive loss", 0, added=True)
    irm_weight: float = setting(1.0, "weight of the matching loss", 0, added=True)
    irm_negatives: Literal["hard", "uniform"] = setting(
        "hard", "draw IRM's negatives by IRC's similarity, or evenly", added=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text_use != "none" and not self.text_model:
            raise InputError(f"text_use={self.text_use} needs --set text_model=NAME")


_NARROW: dict[str, Any] = {"graph_layers": 1, "graph_heads": 4, "report_layers": 1}
_MENDED: dict[str, Any] = {"node_names": "synonyms", "exclude": "patient"}
PRESETS: dict[str, dict[str, Any]] = {
    "tiny": _NARROW
    | {
        "text_model": "",
        "text_use": "none",
        "text_pretrained": False,
        "graph_feedforward": 128,
        "projection_width": 32,
        "max_nodes": 36,
        "queue_size": 64,
        "momentum": 0.98,
    },
    "lite": _NARROW
    | {
        "encoder": "facebook/dinov2-small",
        "text_model": "sentence-transformers/all-MiniLM-L6-v2",
        "text_use": "embeddings",
        "graph_feedforward": 256,
        "projection_width": 64,
        "momentum": 0.99,
    },
    "compact": _NARROW
    | _MENDED
    | {
        "text_model": "sentence-transformers/all-MiniLM-L6-v2",
        "text_use": "embeddings",
        "graph_feedforward": 256,
        "projection_width": 64,
        "momentum": 0.95,
        "queue_size": 256,
        "rebuild_queue": True,
        "irc_weight": 0.1,
        "irm_negatives": "uniform",
    },
    "paper": _MENDED
    | {
        "encoder": "google/vit-base-patch16-224",
        "width": 768,
        "heads": 12,
        "feedforward": 3072,
        "decoder_layers": 2,
        "max_length": 90,
        "min_count": 1,
        "epochs": 30,
        "batch_size": 8,
        "optimizer": "adamw",
        # The paper's 1e-4 from the first step risks wrecking both pretrained encoders.
        "pretrained_learning_rate": 1e-5,
        "warmup_steps": 500,
        "weight_decay": 0.02,
        "clip": 0.1,
        "select": "cider",
        "length_penalty": 1.0,
    },
}
