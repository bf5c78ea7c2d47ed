"""The settings that every neural method has, and what the presets make of them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from methods.training.config import TrainingConfig
from methods.vision.config import COMPACT_ENCODER, TINY_ENCODER, TuningConfig
from metrics.base.errors import InputError
from metrics.base.settings import setting
from metrics.registry import Entry
from metrics.reward import parse_weights, reward_entries

_SEARCH = ("beam_size", "min_length", "min_share", "length_penalty")
CRITICAL = ("reward", "reward_metrics", "critical_samples", "critical_rate", "critical_anchor")
"""The settings that do nothing without `critical_epochs`."""
_FINDINGS_VERSION = 2
"""Raise it when `decoding=findings` changes. The trained weights are still reused."""


@dataclass(frozen=True)
class NetworkConfig(TuningConfig):
    """What the network is given, and its size."""

    freeze_encoder: bool = setting(False, "cache the encoder's features; no augmentation then")
    crop: bool = setting(True, "train on random crops")
    flip: bool = setting(True, "train on random mirror images, though the report keeps its sides")

    width: int = setting(512, "model width", 1)
    heads: int = setting(8, "attention heads", 1)
    feedforward: int = setting(512, "width of the feed-forward layers", 1)
    decoder_layers: int = setting(3, "decoder depth", 1)
    dropout: float = setting(0.1, "dropout rate", 0, 0.95)
    attention_dropout: float = setting(0.1, "dropout on attention weights", 0, 0.95)
    feature_dropout: float = setting(0.0, "dropout on the image encoder's output", 0, 0.95)
    max_length: int = setting(60, "tokens in a report, start and end included", 3, 512)
    min_count: int = setting(3, "rarer training words become <unk>", 1)

    @property
    def caches_stem(self) -> bool:
        is_augmented = self.crop or self.flip or self.jitter
        return bool(self.last_layer and self.tune_from) and not is_augmented


@dataclass(frozen=True)
class NeuralConfig(TrainingConfig, NetworkConfig):
    """The settings of a `NeuralMethod`: its encoder, network, training and decoding, in one flat
    list. Subclass it as a frozen dataclass to add your own, each declared with `setting`.

    The defaults are those that R2Gen and kb_align share on IU-Xray.
    """

    beam_size: int = setting(3, "beam width", 1, 64)
    min_length: int = setting(0, "fewest tokens in a generated report", 0)
    length_penalty: float = setting(0.0, "rank beams by log-probability ÷ length ** this", 0, 4)
    decoding: Literal["beam", "mbr", "findings"] = setting(
        "beam",
        "mbr is minimum-risk decoding, and findings states those that the model believes in; "
        "epochs are still selected by beam",
        trains=False,
    )
    samples: int = setting(32, "mbr: reports sampled for each study", 2, 1024, trains=False)
    sample_floor: float = setting(0.02, "mbr: rarer words are never drawn", 0, 1, trains=False)
    overlap: float = setting(0.5, "mbr: weight of n-gram overlap beside CIDEr", 0, trains=False)

    _: KW_ONLY
    finding_threshold: float = setting(
        0.0,
        "findings: state those of at least this probability; 0 chooses it on validation",
        0,
        1,
        trains=False,
        added=True,
    )
    min_share: float = setting(
        0.0, "as min_length, but as a share of the mean training report", 0, 2, added=True
    )
    init_from: str = setting(
        "", "a run or model folder whose weights training starts from", added=True
    )
    critical_epochs: int = setting(
        0, "epochs of self-critical training, after those of cross-entropy", 0, added=True
    )
    reward: str = setting(
        "cider+4*finding_score", "self-critical: the weighted sum of scores to raise", added=True
    )
    reward_metrics: str = setting(
        "default", "self-critical: the metrics that give those scores, as in --metrics", added=True
    )
    critical_samples: int = setting(
        5, "self-critical: reports sampled for each study", 2, 64, added=True
    )
    critical_rate: float = setting(
        0.1, "self-critical: the factor on both learning rates", 0, added=True
    )
    critical_anchor: float = setting(
        0.1, "self-critical: the weight of the method's own loss", 0, added=True
    )

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        values = super().identity(training_only)
        if self.critical_epochs:
            values["reward_signatures"] = [entry.signature for entry in self.reward_entries()]
        elif training_only:
            values = {key: value for key, value in values.items() if key not in CRITICAL}
        if training_only and self.select == "last" and not self.min_distinct:
            # The search then picks no epoch, so another one can use the same weights.
            return {key: value for key, value in values.items() if key not in _SEARCH}
        if self.decoding == "findings" and not training_only:
            return values | {"findings_version": _FINDINGS_VERSION}
        return values

    def reward_entries(self) -> list[Entry]:
        """The metrics that self-critical training computes, if there is any."""
        if not self.critical_epochs:
            return []
        return reward_entries(self.reward_metrics, parse_weights(self.reward))[0]

    @property
    def dropouts(self) -> tuple[float, float]:
        return self.dropout, self.attention_dropout

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in self.keys():
            is_heads = key.endswith("heads") and key not in self.unused_settings
            if is_heads and self.width % getattr(self, key):
                raise InputError(f"{key}={getattr(self, key)} must divide width={self.width}")


_SHORT: dict[str, Any] = {
    "optimizer": "adamw",
    "weight_decay": 0.02,
    "warmup_steps": 50,
    "schedule": "cosine",
    "clip": 1.0,
    "bucket": 4,
    "attention_dropout": 0.0,
    "heads": 4,
    "decoder_layers": 2,
    "length_penalty": 1.0,
    # One generic report has as good a BLEU-4 as any model, so BLEU-4 can pick a collapsed epoch.
    "select": "cider",
}
_PRESETS: dict[str, dict[str, Any]] = {
    "tiny": _SHORT
    | TINY_ENCODER
    | {
        "crop": False,
        "flip": False,
        "width": 64,
        "feedforward": 128,
        "dropout": 0.0,
        "epochs": 6,
        "learning_rate": 3e-3,
        "pretrained_learning_rate": 3e-3,
    },
    "lite": _SHORT
    | {
        "encoder": "timm/resnet18.a1_in1k",
        "freeze_encoder": True,
        "grid": 2,
        "feature_dropout": 0.3,
        "width": 128,
        "feedforward": 256,
        "epochs": 16,
        "length_penalty": 1.3,
        # An early epoch that writes a few templates scores as much CIDEr as a later one that looks.
        "min_distinct": 11,
        "learning_rate": 1.5e-3,
        "pretrained_learning_rate": 1.5e-3,
    },
    "compact": _SHORT
    | COMPACT_ENCODER
    | {
        "crop": False,
        "flip": False,
        # Batches of like length would let batch normalisation tell how abnormal their studies are.
        "bucket": 1,
        "feature_dropout": 0.2,
        "width": 128,
        "feedforward": 256,
        "epochs": 10,
        "min_share": 0.8,
        # Validation CIDEr moves more from one epoch to the next than it does between methods.
        "select": "last",
        "learning_rate": 2e-3,
        "pretrained_learning_rate": 5e-4,
    },
    # A mirror image would contradict the left and right of its report.
    "paper": {"flip": False, "min_distinct": 11},
}


def neural_preset(preset: str, dataset: str) -> dict[str, Any]:
    """What a preset means for any neural method; each method adds its own."""
    longer = {} if dataset in ("iu_xray", "phantom") else {"max_length": 100}
    return longer | _PRESETS[preset]
