"""The one beam search: batched, key-value-cached, and done with a study as early as can be."""

import torch
from torch import Tensor

from methods.neural.decoder import Decoder
from methods.neural.vocabulary import BOUNDARY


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
