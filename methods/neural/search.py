"""How a decoder's report is found: the one beam search, and minimum-risk decoding.

The search is batched and key-value-cached, and is done with a study as early as can be.
Minimum-risk decoding takes the candidate most like what the model itself expects to be written.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from methods.neural.decoder import Decoder
from methods.neural.vocabulary import BOUNDARY
from metrics.text.similarity import Similarity


def beam_search(
    decoder: Decoder,
    memory: Tensor,
    beams: int,
    max_length: int,
    min_length: int = 0,
    length_penalty: float = 0.0,
) -> list[list[int]]:
    """The best token sequence for each row of memory (B, S, width), as R2Gen searches.

    Each step keeps the `beams` best extensions by summed log-probability. One that ends is set
    aside, and its place is refilled at the next step; at `max_length` all end. Ended sequences
    are ranked by sum ÷ length ** length_penalty.
    """
    count, device = len(memory), memory.device
    state = decoder.start(memory, beams, max_length)
    best = torch.full((count, max_length), BOUNDARY, device=device)
    best_scores = torch.full((count,), -torch.inf, device=device)
    active = torch.arange(count, device=device)
    sequences = torch.full((count, beams, max_length), BOUNDARY, device=device)
    sums = torch.full((count, beams), -torch.inf, device=device)
    sums[:, 0] = 0  # the beams start out identical, so only one may branch
    tokens = torch.full((count, beams), BOUNDARY, device=device)

    for step in range(max_length):
        log_probabilities = decoder.step(tokens.flatten(), state).float().log_softmax(-1)
        if step < min_length:
            log_probabilities[:, BOUNDARY] = -torch.inf
        words = log_probabilities.shape[-1]
        extended = sums[..., None] + log_probabilities.view(-1, beams, words)
        sums, chosen = extended.flatten(1).topk(beams)
        parents, tokens = chosen // words, chosen % words
        study = torch.arange(len(active), device=device)
        sequences = sequences[study[:, None], parents]
        sequences[:, :, step] = tokens

        ended = (tokens == BOUNDARY) | (step == max_length - 1)
        score, beam = (sums / (step + 1) ** length_penalty).where(ended, -torch.inf).max(1)
        better = score > best_scores[active]
        best_scores[active] = score.where(better, best_scores[active])
        best[active] = sequences[study, beam].where(better[:, None], best[active])
        sums = sums.masked_fill(ended, -torch.inf)

        # Sums only fall, so this bound is exact: stopping here never changes the answer.
        hope = sums.amax(1) / max_length**length_penalty
        kept = (hope > best_scores[active]).nonzero()[:, 0]
        if not len(kept):
            break
        rows = (study[:, None] * beams + parents)[kept].flatten()
        state.select(rows, kept if len(kept) < len(active) else None)
        active, sequences, sums, tokens = active[kept], sequences[kept], sums[kept], tokens[kept]

    return [[token for token in row if token != BOUNDARY] for row in best.tolist()]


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
