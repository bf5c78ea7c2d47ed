"""Liu et al., "Competence-based multimodal curriculum learning for medical report generation"
(CMCL): the base method is trained on easy studies first.

The paper judges difficulty with a ResNet-50 tuned on CheXpert and a trained CNN-HLSTM. Here one
teacher does both: the base method after a few epochs in the usual order, which is then forgotten.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from methods.interface import Task
from methods.neural.batches import TrainingData
from methods.neural.decoder import own_likelihoods
from methods.neural.network import Encoder, Network
from methods.neural.wrapper import Wrapper, WrapperConfig
from methods.training import distributed
from methods.training.checkpoint import Position
from methods.training.loop import Trainer
from metrics.base.errors import InputError
from metrics.base.settings import setting
from metrics.clinical.labels import LABELS

DIFFICULTIES = ("image_distance", "image_doubt", "abnormal_sentences", "report_loss")
_FIRST_COMPETENCE = 0.01
_NORMAL_WORDS = {"no", "normal", "clear", "stable"}
_NORMAL = LABELS.index("No Finding")
# Trying four batches more than doubles the time of a step, so only `paper` does it throughout.
_PRESETS: dict[str, dict[str, Any]] = {
    "tiny": {"teacher_epochs": 1, "curriculum_share": 0.2},
    "lite": {"teacher_epochs": 2, "curriculum_share": 0.3},
    "compact": {"teacher_epochs": 2, "curriculum_share": 0.3},
    "paper": {},
}

Rows = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class CurriculumConfig(WrapperConfig):
    teacher_epochs: int = setting(10, "epochs of the model that judges difficulty", 1)
    curriculum_share: float = setting(
        1.0, "the share of the steps that follow the curriculum; the rest are shuffled", 0.01, 1
    )


def competence(taken: int, full_at: float) -> float:
    """c(t): the easiest share of the studies that is open after `taken` steps."""
    return min(1.0, (taken * (1 - _FIRST_COMPETENCE**2) / full_at + _FIRST_COMPETENCE**2) ** 0.5)


def abnormal_sentences(report: str) -> int:
    sentences = (sentence.split() for sentence in f"{report} ".split(" . "))
    return sum(bool(words) and _NORMAL_WORDS.isdisjoint(words) for words in sentences)


def image_difficulties(features: Tensor, labels: Tensor) -> list[Tensor]:
    """From features (N, C) and labels (N, 14): each study's mean cosine distance from the normal
    ones, and the entropy of a linear classifier's answers."""
    units = F.normalize(features)
    distance = 1 - units @ units[labels[:, _NORMAL] > 0].mean(0)
    scaled = (features - features.mean(0)) / (features.std(0, correction=0) + 1e-6)
    scaled /= scaled.shape[1] ** 0.5
    weights = torch.zeros(scaled.shape[1], len(LABELS))
    bias = labels.mean(0).logit(1e-4)
    for _ in range(100):  # gradient descent on the logistic loss; stopping early regularises it
        errors = ((scaled @ weights + bias).sigmoid() - labels) / len(labels)
        weights, bias = weights - 4 * scaled.T @ errors, bias - errors.sum(0)
    chances = (scaled @ weights + bias).sigmoid()
    return [distance, (torch.special.entr(chances) + torch.special.entr(1 - chances)).sum(1)]


@dataclass
class Schedule:
    """Which studies each step trains on. Its only state is `taken`, which checkpoints hold."""

    orders: Sequence[Rows]
    """For each difficulty, the studies from easiest to hardest."""
    taken: Tensor
    """For each difficulty, the steps that it has had."""
    steps: int
    """The curriculum's length. If the difficulties shared it evenly, all would end competent."""
    losses: Callable[[list[Rows]], Sequence[float]]
    """The model's loss for each token of each batch, which is the log of its perplexity."""
    seed: int

    def __call__(self, step: int, shuffled: Rows) -> Rows:
        if step >= self.steps:
            return shuffled
        random, batches = np.random.default_rng([self.seed, step, 1]), []
        for order, taken in zip(self.orders, self.taken.tolist(), strict=True):
            known = ceil(len(order) * competence(taken, self.steps / len(self.orders)))
            easiest = order[: max(known, len(shuffled))]
            batches.append(random.choice(easiest, len(shuffled), replace=False))
        hardest = int(np.argmax(self.losses(batches)))
        self.taken[hardest] += 1
        return batches[hardest]


class Curriculum(Wrapper[CurriculumConfig]):
    """The method `cmcl`."""

    Config = CurriculumConfig
    _cost = 1.6

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        return super().preset(preset, dataset) | _PRESETS[preset]

    @classmethod
    def _learns_labels(cls, config: CurriculumConfig) -> bool:
        return True  # both of an image's difficulties come from them

    def build(self, encoder: Encoder) -> Network:
        network: Network = super().build(encoder)  # type: ignore[safe-super]
        network.register_buffer(
            "curriculum_steps", torch.zeros(len(DIFFICULTIES), dtype=torch.long)
        )
        return network

    def describe(self) -> dict[str, Any]:
        taken = self.network.get_buffer("curriculum_steps").tolist()
        return super().describe() | {
            "curriculum_steps": dict(zip(DIFFICULTIES, taken, strict=True))
        }

    def _fit(self, trainer: Callable[..., Trainer], task: Task, data: TrainingData) -> Position:
        if not task.labels[:, _NORMAL].any():
            raise InputError("cmcl needs training studies with No Finding")
        config, untrained = self.config, deepcopy(self.network.state_dict())
        trainer(
            config=replace(config, epochs=config.teacher_epochs, select="last", patience=0),
            validate=dict,
            task=replace(task, scratch=task.scratch / "teacher", log=lambda _: None, log_step=None),
            runtime=self._runtime_of("teacher"),
        ).run()
        ties = np.random.default_rng(task.seed).permutation(len(data))
        orders = [np.lexsort((ties, each)) for each in self._difficulties(task, data)]
        self.network.load_state_dict(untrained)
        taken = self.network.get_buffer("curriculum_steps").zero_()  # init_from may have set it
        steps = ceil(config.curriculum_share * config.epochs * ceil(len(data) / config.step_size))
        schedule = Schedule(orders, taken, steps, partial(self._batch_losses, data), task.seed)
        return super()._fit(partial(trainer, choose=schedule), task, data)

    def _difficulties(self, task: Task, data: TrainingData) -> list[NDArray[Any]]:
        """Each training study's, in the order of `DIFFICULTIES`."""

        def summaries(rows: Rows) -> list[NDArray[np.float32]]:
            found, size = [], self.config.batch_size
            for start in range(0, len(rows), size):
                tokens = self.network.encoder(data.images.get(rows[start : start + size]))
                found += list(tokens.float().mean(2).flatten(1).cpu().numpy())
            return found

        with self._evaluating():
            features = torch.tensor(np.stack(distributed.divided(len(data), summaries)))
        labels = torch.tensor(task.labels, dtype=torch.float32)
        visual = distributed.from_first(lambda: image_difficulties(features, labels))
        sentences = np.array([abnormal_sentences(report) for report in task.reports])
        losses = self._report_losses(data, np.arange(len(data)))
        return [*(each.numpy() for each in visual), sentences, losses]

    def _batch_losses(self, data: TrainingData, batches: list[Rows]) -> list[float]:
        distributed.match_statistics(self.network)  # a checkpoint has only rank 0's
        rows = np.stack(batches)
        losses = self._report_losses(data, rows.flatten()).reshape(rows.shape)
        self.network.train()
        return list(losses.sum(1) / (data.lengths[rows] - 1).sum(1))

    def _report_losses(self, data: TrainingData, rows: Rows) -> NDArray[np.float64]:
        """The negative log-likelihood of each row's report, on every rank."""

        def compute(places: Rows) -> list[float]:
            found: list[float] = []
            for batch, encoding in self._encoded(data.images, rows[places]):
                texts = data.tokens[batch], data.lengths[batch]
                found += list(-own_likelihoods(self.network.decoder, encoding.memory, texts))
            return found

        with self._evaluating():
            return np.array(distributed.divided(len(rows), compute))
