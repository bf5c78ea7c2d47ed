"""How likely a decoder finds a given text."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from methods.neural.decoder import Decoder
from methods.training.device import send

Encoded = tuple[NDArray[Any], NDArray[Any]]
"""Token rows and their lengths, as `Vocabulary.encode` gives them."""

_ROWS = 512


def token_likelihoods(decoder: Decoder, memory: Tensor, texts: Encoded) -> NDArray[np.float64]:
    """(texts, tokens): each token's log-probability, after the start and 0 in the padding. A row
    of `memory` may have several consecutive texts."""
    ids, lengths = texts
    tokens = send(ids[:, : lengths.max()].astype(np.int64), str(memory.device))
    chances = decoder(tokens[:, :-1], memory).float().log_softmax(-1)
    each = chances.gather(2, tokens[:, 1:, None])[..., 0].cpu().double().numpy()
    return each * (np.arange(1, lengths.max()) < lengths[:, None])


def own_likelihoods(decoder: Decoder, memory: Tensor, texts: Encoded) -> NDArray[np.float64]:
    """(studies,): the log-probability of each study's own text."""
    return token_likelihoods(decoder, memory, texts).sum(1)


def opening_likelihoods(decoder: Decoder, memory: Tensor, texts: Encoded) -> NDArray[np.float64]:
    """(studies, texts): the log-probability that a study's report begins with each text."""
    ids, lengths = texts[0], texts[1] - 1  # without the end: a report goes on after them
    if not len(ids):
        return np.zeros((len(memory), 0))
    parts = []
    for part in torch.split(memory, max(1, _ROWS // len(ids))):
        repeated = np.tile(ids, (len(part), 1)), np.tile(lengths, len(part))
        parts.append(own_likelihoods(decoder, part, repeated).reshape(len(part), -1))
    return np.concatenate(parts)
