"""Rennie et al., "Self-critical sequence training for image captioning": after cross-entropy, a
network learns from the rewards of reports that it samples itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from methods.device import send
from methods.interface import Task
from methods.neural.config import NeuralConfig
from methods.neural.decoder import Decoder
from methods.neural.network import Batch, Network
from methods.neural.vocabulary import BOUNDARY, Vocabulary
from methods.training import distributed
from metrics.base.errors import InputError
from metrics.core.metric import Floats
from metrics.core.prose import restore_prose
from metrics.reward import make_reward, parse_weights

Reward = Callable[[Sequence[str], Sequence[int]], Floats]
"""Takes reports, and the training row that each was written for."""
_TRIED = 256
"""The training reports on which a reward is tried first."""


def training_reward(config: NeuralConfig, task: Task) -> Reward:
    """The references are the cleaned reports, which are all that a network can write."""
    references = list(map(restore_prose, task.reports))
    reward = make_reward(
        config.reward_metrics,
        parse_weights(config.reward),
        corpus=references,
        restore_prose=True,
        labeler=task.labeler,
        pooled=True,
    )
    tried = range(0, len(references), -(-len(references) // _TRIED))
    right, true = [task.reports[row] for row in tried], [references[row] for row in tried]
    if not np.ptp(reward(right + right[1:] + right[:1], true * 2)):
        raise InputError(
            f"reward={config.reward} is the same for right and wrong reports, so it teaches nothing"
        )
    return lambda reports, rows: reward(reports, [references[row] for row in rows])


def stage_config(config: NeuralConfig) -> NeuralConfig:
    """The training loop's settings in the stage."""
    return replace(
        config,
        epochs=config.critical_epochs,
        learning_rate=config.critical_rate * config.learning_rate,
        pretrained_learning_rate=config.critical_rate * config.pretrained_learning_rate,
        schedule="cosine",
        warmup_steps=10,
        compile="off",  # samples have no fixed shape, and their rewards come from the CPU
    )


@torch.no_grad()
def draw(decoder: Decoder, memory: Tensor, samples: int, max_length: int) -> Tensor:
    """(B × samples, T) tokens from the decoder's whole distribution, a study's rows together.
    Each row is the start, a report, and ends from there on. It uses torch's random state."""
    state = decoder.start(memory, samples, max_length)
    tokens = [torch.full((len(memory) * samples,), BOUNDARY, device=memory.device)]
    ended = tokens[0] != BOUNDARY
    while len(tokens) <= max_length and not ended.all():
        ladder = decoder.step(tokens[-1], state).float().softmax(-1).cumsum(-1)
        drawn = (ladder < torch.rand_like(ladder[:, -1:]) * ladder[:, -1:]).sum(-1)
        tokens.append(drawn.masked_fill(ended, BOUNDARY))
        ended = tokens[-1] == BOUNDARY
    return torch.stack(tokens, 1)


def advantages(rewards: Floats) -> Floats:
    """For rewards (B, samples): each less its study's mean, in units of the batch's spread, so
    that the same settings suit a reward of any scale."""
    centred = rewards - rewards.mean(1, keepdims=True)
    return centred / (centred.std() + 1e-6)


class SelfCritical(nn.Module):
    """loss = −Σ advantage × log p(sample) ÷ tokens + `critical_anchor` × the network's own loss."""

    def __init__(
        self, network: Network, config: NeuralConfig, vocabulary: Vocabulary, reward: Reward
    ) -> None:
        super().__init__()
        self.network, self.config, self.vocabulary = network, config, vocabulary
        self.reward = reward

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        # Sampling reads the running statistics, of which a checkpoint has only rank 0's.
        distributed.match_statistics(self.network)
        supervised = self.network(batch)["loss"]  # first, since it may write to a memory or queue
        self.network.eval()  # the reports to improve are those that generation would write
        try:
            losses = self._criticise(batch)
        finally:
            self.network.train()
        loss = losses["policy"] + self.config.critical_anchor * supervised
        return {"loss": loss, "supervised": supervised, **losses}

    def _criticise(self, batch: Batch) -> dict[str, Tensor]:
        decoder, samples = self.network.decoder, self.config.critical_samples
        memory = self.network.encode(batch.images).memory
        tokens = draw(decoder, memory, samples, self.config.max_length)
        torch.clear_autocast_cache()  # weights that were cast for sampling would take no gradient
        reports = [
            self.vocabulary.decode([token for token in row if token != BOUNDARY])
            for row in tokens.tolist()
        ]
        rewards = self.reward(reports, np.repeat(batch.rows.tolist(), samples).tolist())
        weights = advantages(rewards.reshape(-1, samples)).reshape(-1, 1)

        given, written = tokens[:, :-1], tokens[:, 1:]
        is_written = (given == BOUNDARY).cumsum(1) == 1  # up to and with the first end
        chances = decoder(given, memory).float().log_softmax(-1).gather(2, written[..., None])
        weighted = send(weights.astype(np.float32), str(memory.device)) * chances[..., 0]
        words = np.mean([len(report.split()) for report in reports])
        logged = send(np.array([rewards.mean(), words], np.float32), str(memory.device))
        return {
            "policy": -(weighted * is_written).sum() / is_written.sum(),
            "reward": logged[0],
            "sample_length": logged[1],
        }
