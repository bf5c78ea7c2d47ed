"""First-in-first-out stores of past training vectors. They are buffers, saved with the weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.dcl.graph import EMPTY


class Queue(nn.Module):
    """Unit vectors (size, width), random at first."""

    vectors: Tensor
    cursor: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("vectors", F.normalize(torch.randn(size, width)))
        self.register_buffer("cursor", torch.zeros((), dtype=torch.int64))

    def push(self, vectors: Tensor) -> Tensor:
        """Overwrite the oldest entries, wrapping round, and return their slots."""
        size = len(self.vectors)
        vectors = vectors.detach()[-size:]
        slots = (self.cursor + torch.arange(len(vectors), device=vectors.device)) % size
        self.vectors[slots] = vectors.to(self.vectors.dtype)
        self.cursor.copy_((self.cursor + len(vectors)) % size)
        return slots


class RetrievalQueue(nn.Module):
    """Report vectors, each with its training row, its study and its triplets."""

    rows: Tensor
    studies: Tensor
    triplets: Tensor

    def __init__(self, size: int, width: int, max_triplets: int) -> None:
        super().__init__()
        self.keys = Queue(size, width)
        self.register_buffer("rows", torch.full((size,), EMPTY))
        self.register_buffer("studies", torch.full((size,), EMPTY))
        self.register_buffer("triplets", torch.full((size, max_triplets, 3), EMPTY).int())

    def push(self, vectors: Tensor, rows: Tensor, studies: Tensor, triplets: Tensor) -> None:
        # A report's entry from the previous epoch is retired, or it could be retrieved twice.
        self.rows.masked_fill_((self.rows[:, None] == rows).any(1), EMPTY)
        slots = self.keys.push(vectors)
        self.rows[slots], self.studies[slots] = rows[-len(slots) :], studies[-len(slots) :]
        self.triplets[slots] = triplets[-len(slots) :]

    def search(self, queries: Tensor, count: int, own: Tensor | None) -> tuple[Tensor, Tensor]:
        """The best `count` entries of different studies, none of them the query's `own`.

        Returns their rows (B, count) and triplets (B, count × max_triplets, 3), best first, and
        EMPTY where too few are filled. Ties go to the lowest slot.
        """
        with torch.autocast(queries.device.type, enabled=False):
            scores = queries.detach().float() @ self.keys.vectors.T
        scores.masked_fill_(self.rows == EMPTY, -torch.inf)
        rows, triplets = [], []
        for _ in range(count):
            if own is not None:
                scores.masked_fill_(self.studies == own[:, None], -torch.inf)
            score, slot = scores.max(1)
            rows.append(self.rows[slot].masked_fill(score.isinf(), EMPTY))
            triplets.append(self.triplets[slot].masked_fill(score.isinf()[:, None, None], EMPTY))
            own = self.studies[slot]
        return torch.stack(rows, 1), torch.cat(triplets, 1).long()
