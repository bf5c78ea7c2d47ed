"""The image-report contrastive loss (IRC), and the hard negatives that it offers to matching."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.dcl.queues import Queue
from methods.training import distributed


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
