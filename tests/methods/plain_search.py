"""Beam search as R2Gen's description has it: one study, no cache, every step run."""

import torch


def plain_beam_search(decoder, memory, beams, max_length, min_length=0, length_penalty=0.0):
    alive, finished = [(0.0, [])], []
    for step in range(max_length):
        prefixes = torch.tensor([[0, *tokens] for _, tokens in alive])
        scores = decoder(prefixes, memory.expand(len(alive), -1, -1))[:, -1].log_softmax(-1)
        if step < min_length:
            scores[:, 0] = -torch.inf
        best = scores.topk(beams)
        extended = [
            (total + score, [*tokens, word])
            for (total, tokens), row, words in zip(alive, *(t.tolist() for t in best), strict=True)
            for score, word in zip(row, words, strict=True)
        ]
        alive = []
        for total, tokens in sorted(extended, reverse=True)[:beams]:
            if tokens[-1] == 0 or step == max_length - 1:
                finished.append((total / len(tokens) ** length_penalty, tokens))
            else:
                alive.append((total, tokens))
        if not alive:
            break
    return [token for token in max(finished)[1] if token]
