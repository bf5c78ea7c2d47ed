"""kb_align's settings. The defaults are the paper's on IU-Xray."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from methods.neural.config import NeuralConfig, neural_preset
from metrics.base.settings import setting


@dataclass(frozen=True)
class KBAlignConfig(NeuralConfig):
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


def kb_align_preset(preset: str, dataset: str) -> dict[str, Any]:
    values = neural_preset(preset, dataset)
    if dataset == "mimic_cxr":
        values["kb_size"] = 60
        if preset == "paper":
            values |= {"epochs": 30, "decay": 0.8, "max_length": 80}
    if preset in ("compact", "paper"):
        values |= {"projections": 1, "kb_slots": "distinct"}
    if preset != "paper":
        values |= {"encoder_layers": 1, "report_layers": 1}
    return values
