"""The settings and presets of `vlm`."""

from dataclasses import dataclass
from typing import Any, Literal

from methods.models.prompting import PROMPT
from methods.training.config import TrainingConfig
from metrics.base.errors import InputError
from metrics.base.settings import setting

BUILT_IN = "builtin"

_ANSWERS_VERSION = 2
"""Raise it when an answer is made into a report otherwise. The adapter is still reused."""


@dataclass(frozen=True)
class VLMConfig(TrainingConfig):
    epochs: int = setting(1, "passes over the training studies; 0 is zero-shot", 0)
    batch_size: int = setting(4, "studies in a batch, over all GPUs together", 1)
    optimizer: Literal["amsgrad", "adamw"] = setting("adamw", "Adam with AMSGrad, or AdamW")
    learning_rate: float = setting(1e-3, "learning rate of the adapter", 0)
    weight_decay: float = setting(0.0, "L2 decay for amsgrad, decoupled for adamw", 0)
    clip: float = setting(0.0, "limit on each gradient element; 0 for none", 0)
    warmup_steps: int = setting(5, "steps over which the rate rises from 0", 0)
    schedule: Literal["step", "cosine"] = setting("cosine", "how the rate falls")
    clip_norm: float = setting(1.0, "limit on the whole gradient's norm; 0 for none", 0)

    model: str = setting(
        "HuggingFaceTB/SmolVLM-256M-Instruct", "a hub name, a folder, or builtin", weights=True
    )
    pretrained_on: str = setting("", "datasets that the model has seen, with commas", trains=False)
    prompt: str = setting(PROMPT, "what the model is asked")
    prompt_file: str = setting("", "a text file to use in place of prompt", file=True)
    indication: bool = setting(False, "give the model the study's indication")
    prior: bool = setting(False, "give the model the report of the patient's previous study")
    views: int = setting(1, "the most images of a study to show", 1)
    image_size: int = setting(256, "the longest side of an image; 0 leaves it to the model", 0)
    max_length: int = setting(80, "the most tokens in a report", 1)
    rank: int = setting(8, "rank of the LoRA adapter", 1)
    alpha: float = setting(16.0, "the adapter's output is scaled by alpha / rank", 0)
    dropout: float = setting(0.0, "dropout on the adapter's input", 0, 1)
    tune_vision: bool = setting(False, "adapt the image encoder too, at pretrained_learning_rate")
    checkpointing: bool = setting(False, "recompute activations, to save memory")
    train_studies: int = setting(0, "train on a random sample of this many studies; 0 for all", 0)
    beam_size: int = setting(1, "beams; 1 is greedy", 1, trains=False)
    generation_batch: int = setting(32, "studies that a device generates at once", 1, trains=False)

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        values = super().identity(training_only)
        return values if training_only else values | {"answers_version": _ANSWERS_VERSION}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.model:
            raise InputError("model takes a hub name or a folder")
        if self.select == "loss":
            raise InputError("it has no validation loss; select by a metric, such as cider")


def vlm_preset(preset: str) -> dict[str, Any]:
    if preset == "tiny":
        small = {"model": BUILT_IN, "image_size": 32, "max_length": 40, "tune_vision": True}
        rates = {"learning_rate": 5e-3, "pretrained_learning_rate": 5e-3}
        return small | rates | {"epochs": 3, "batch_size": 16}
    if preset == "paper":
        return {
            "model": "google/medgemma-4b-it",
            "image_size": 896,
            "views": 2,
            "max_length": 256,
            "epochs": 3,
            "accumulate": 4,
            "learning_rate": 2e-4,
            "warmup_steps": 30,
            "dropout": 0.05,
            "checkpointing": True,
            "generation_batch": 8,
        }
    return {"train_studies": 600, "bucket": 16}
