"""The image-report contrastive loss (IRC), its hard negatives, and the queues of past vectors.

The queues are first-in-first-out buffers, saved with the weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.dcl.graph import EMPTY
from methods.training import distributed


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


def contrastive_targets(key_logits: Tensor, partners: Tensor, softness: float) -> Tensor:
    """(B, candidates): each row's column in `partners`, mixed with what the momentum encoders
    believe."""
    is_partner = torch.arange(key_logits.shape[1], device=partners.device) == partners[:, None]
    return softness * key_logits.softmax(1) + (1 - softness) * is_partner


def draw_negatives(logits: Tensor, partners: Tensor) -> Tensor:
    """For each row of in-batch logits, a column other than its partner; the more alike, the
    likelier."""
    weights = (logits.detach().float().softmax(1) + 1e-4).scatter_(1, partners[:, None], 0)
    # The exponential race draws as multinomial does, without its check on the host.
    return (weights / torch.empty_like(weights).exponential_().clamp(min=1e-20)).argmax(1)


class Contrast(nn.Module):
    def __init__(self, size: int, width: int, temperature: float, softness: float) -> None:
        super().__init__()
        self.images, self.reports = Queue(size, width), Queue(size, width)
        self.temperature = nn.Parameter(torch.tensor(temperature))
        self.softness = softness

    def forward(
        self,
        image: Tensor,
        report: Tensor,
        image_key: Tensor,
        report_key: Tensor,
        shared_size: int | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Online and momentum unit vectors (B, width) → the loss, and the image-to-report and
        report-to-image logits (B, whole batch). The momentum vectors are enqueued afterwards."""
        partners = distributed.positions(image, shared_size)
        image_keys = distributed.whole(image_key, shared_size)
        report_keys = distributed.whole(report_key, shared_size)
        with torch.no_grad():
            self.temperature.clamp_(0.001, 0.5)
        losses, in_batch = [], []
        with torch.autocast(image.device.type, enabled=False):
            for query, key, others, queue in (
                (image, image_key, report_keys, self.reports),
                (report, report_key, image_keys, self.images),
            ):
                candidates = torch.cat([others, queue.vectors]).T
                logits = query @ candidates / self.temperature
                key_logits = key @ candidates / self.temperature.detach()
                targets = contrastive_targets(key_logits, partners, self.softness)
                losses.append(F.cross_entropy(logits, targets))
                in_batch.append(logits[:, : len(others)])
        self.images.push(image_keys)
        self.reports.push(report_keys)
        return (losses[0] + losses[1]) / 2, in_batch[0], in_batch[1]


@torch.no_grad()
def update_momentum(copy: nn.Module, online: nn.Module, momentum: float) -> None:
    """θ′ ← m θ′ + (1 − m) θ, in one fused call."""
    torch._foreach_lerp_(list(copy.parameters()), list(online.parameters()), 1 - momentum)
