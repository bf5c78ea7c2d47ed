"""The settings of the training loop."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from metrics.base.settings import Config, setting

Selection = Literal["bleu_4", "rouge_l", "cider", "ce_f1_macro", "ce_f1_micro"]


@dataclass(frozen=True)
class TrainingConfig(Config):
    """The optimiser, its schedule, and how the epoch to keep is selected."""

    epochs: int = setting(50, "passes over the training split", 1)
    batch_size: int = setting(16, "studies in a batch, over all GPUs together", 1)
    bucket: int = setting(1, "sort this many batches' studies by length, to save padding", 1)
    optimizer: Literal["amsgrad", "adamw"] = setting("amsgrad", "Adam with AMSGrad, or AdamW")
    learning_rate: float = setting(1e-4, "learning rate of new weights", 0)
    pretrained_learning_rate: float = setting(5e-5, "learning rate of the encoders", 0)
    weight_decay: float = setting(5e-5, "L2 decay for amsgrad, decoupled for adamw", 0)
    clip: float = setting(5.0, "limit on each gradient element; 0 for none", 0)
    label_smoothing: float = setting(0.0, "label smoothing of the generation loss", 0, 1)
    warmup_steps: int = setting(0, "steps over which the rate rises from 0", 0)
    schedule: Literal["step", "cosine"] = setting("step", "how the rate falls")
    decay: float = setting(1.0, "step schedule: the rate's factor", 0, 1)
    decay_epochs: int = setting(1, "step schedule: epochs between factors", 1)
    select: Literal[Selection, "loss", "last"] = setting(
        "bleu_4", "what picks the epoch: a validation metric, the validation loss, or being last"
    )
    min_distinct: int = setting(
        0, "an epoch with fewer distinct validation reports is selected only if all have fewer", 0
    )
    patience: int = setting(0, "stop after more epochs than this without improving; 0 never", 0)
    compile: Literal["off", "default", "reduce-overhead"] = setting(
        "off", "torch.compile's mode for the training step; reduce-overhead uses CUDA graphs"
    )

    _: KW_ONLY  # so that the settings of a subclass keep their positions
    accumulate: int = setting(1, "batches whose gradients are averaged in one step", 1, added=True)
    clip_norm: float = setting(0.0, "limit on the whole gradient's norm; 0 for none", 0, added=True)

    @property
    def selects_by_labels(self) -> bool:
        return self.select.startswith("ce_")

    @property
    def step_size(self) -> int:
        """Studies in one optimiser step."""
        return self.batch_size * self.accumulate
