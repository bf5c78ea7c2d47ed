"""Minimum-risk decoding: the candidate most like what the model itself expects to be written."""

from collections.abc import Sequence

import torch
from torch import Tensor

from methods.neural.decoder import Decoder
from methods.neural.vocabulary import BOUNDARY
from metrics.text.similarity import Similarity


def sample(
    decoder: Decoder, memory: Tensor, samples: int, max_length: int, floor: float
) -> list[list[list[int]]]:
    """`samples` non-empty token sequences for each row of memory (B, S, width).

    Words less likely than `floor` are never drawn. Every study uses the same random numbers, so
    its samples depend neither on its batch nor on torch's random state.
    """
    count, device = len(memory), memory.device
    draws = torch.rand(max_length, samples, 1, generator=torch.Generator().manual_seed(0))
    state = decoder.start(memory, samples, max_length)
    sequences = torch.full((count, samples, max_length), BOUNDARY, device=device)
    tokens = sequences[:, :, 0]
    for step, draw in enumerate(draws.to(device)):
        logits = decoder.step(tokens.flatten(), state).float().unflatten(0, (count, samples))
        if step == 0:
            logits[..., BOUNDARY] = -torch.inf
        chances = logits.softmax(-1)
        kept = chances >= chances.amax(-1, keepdim=True).clamp(max=floor)
        ladder = (chances * kept).cumsum(-1)
        drawn = (ladder < (1 - draw) * ladder[..., -1:]).sum(-1)
        tokens = drawn.masked_fill((tokens == BOUNDARY) & (step > 0), BOUNDARY)
        sequences[:, :, step] = tokens
        if (tokens == BOUNDARY).all():
            break
    return [[[t for t in row if t != BOUNDARY] for row in study] for study in sequences.tolist()]


def least_risky(best: str, samples: Sequence[str], similarity: Similarity, overlap: float) -> str:
    """Of the beam's `best` and the samples, the one with the highest mean similarity to the
    other samples. A sample's match with itself would favour whatever is rare."""
    candidates = [best, *samples]
    table = similarity.between(candidates, samples, overlap)
    means = table.mean(1)
    means[1:] = (table[1:].sum(1) - table[1:].diagonal()) / (len(samples) - 1)
    return candidates[means.argmax()]
