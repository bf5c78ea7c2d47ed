"""What the training loop needs in order to tune an adapter: batches and a loss."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.interface import Task
from methods.models.vlm.chat import IGNORED, Chat, on_device
from methods.training.batches import Rows, shuffled_steps

Batch = tuple[dict[str, Any], Tensor]


class ReportLoss(nn.Module):
    """Cross-entropy of the report's tokens. The images and the prompt are read, not predicted."""

    def __init__(self, model: Any, label_smoothing: float) -> None:
        super().__init__()
        self.model, self.label_smoothing = model, label_smoothing
        self._can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        inputs, targets = batch
        kept = targets.shape[1] + 1  # the question's last token predicts the report's first
        skipping = {"logits_to_keep": kept} if self._can_skip_logits else {}
        logits = self.model(**inputs, **skipping, use_cache=False).logits[:, -kept:-1]
        loss = cross_entropy(
            logits.flatten(0, 1).float(),
            targets.flatten(),
            ignore_index=IGNORED,
            label_smoothing=self.label_smoothing,
        )
        return {"loss": loss}


@dataclass
class Conversations:
    """The training studies, or a seeded sample of them, each answered by its report."""

    task: Task
    chat: Chat
    model: Any

    def __post_init__(self) -> None:
        order = np.random.default_rng(self.task.seed).permutation(len(self.task.studies))
        self.rows = np.sort(order[: self.chat.config.train_studies or None])

    def __len__(self) -> int:
        return len(self.rows)

    def epoch(self, seed: int, number: int) -> list[NDArray[np.int64]]:
        lengths = np.array([len(self.task.raw_reports[row]) for row in self.rows])
        return [self.rows[step] for step in shuffled_steps(lengths, self.chat.config, seed, number)]

    def load(self, rows: Rows) -> Batch:
        reports = [self.task.raw_reports[row] for row in rows.own]
        inputs, targets = self.chat.answered(self.task.studies.take(rows.own), reports)
        return on_device(inputs, self.model.device, self.model.dtype), targets.to(self.model.device)
