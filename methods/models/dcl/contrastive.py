"""The image-report contrastive loss (IRC), and the hard negatives that it offers to matching."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.dcl.queues import Queue
from methods.training import distributed


def contrastive_targets(key_logits: Tensor, softness: float) -> Tensor:
    """(B, B + Q): the true partner, mixed with what the momentum encoders believe."""
    partners = torch.eye(*key_logits.shape, device=key_logits.device)
    return softness * key_logits.softmax(1) + (1 - softness) * partners


def draw_negatives(logits: Tensor) -> Tensor:
    """For each row of in-batch logits (B, B), another column; the more alike, the likelier."""
    weights = (logits.detach().float().softmax(1) + 1e-4).fill_diagonal_(0)
    # The exponential race draws as multinomial does, without its check on the host.
    return (weights / torch.empty_like(weights).exponential_().clamp(min=1e-20)).argmax(1)


class Contrast(nn.Module):
    def __init__(self, size: int, width: int, temperature: float, softness: float) -> None:
        super().__init__()
        self.images, self.reports = Queue(size, width), Queue(size, width)
        self.temperature = nn.Parameter(torch.tensor(temperature))
        self.softness = softness

    def forward(
        self, image: Tensor, report: Tensor, image_key: Tensor, report_key: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Online and momentum unit vectors (B, width) → the loss, and the in-batch image-to-report
        and report-to-image logits (B, B). The momentum vectors are enqueued afterwards."""
        with torch.no_grad():
            self.temperature.clamp_(0.001, 0.5)
        losses, in_batch = [], []
        with torch.autocast(image.device.type, enabled=False):
            for query, key, others, queue in (
                (image, image_key, report_key, self.reports),
                (report, report_key, image_key, self.images),
            ):
                candidates = torch.cat([others, queue.vectors]).T
                logits = query @ candidates / self.temperature
                key_logits = key @ candidates / self.temperature.detach()
                losses.append(
                    F.cross_entropy(logits, contrastive_targets(key_logits, self.softness))
                )
                in_batch.append(logits[:, : len(query)])
        self.images.push(distributed.gather(image_key))
        self.reports.push(distributed.gather(report_key))
        return (losses[0] + losses[1]) / 2, in_batch[0], in_batch[1]


@torch.no_grad()
def update_momentum(copy: nn.Module, online: nn.Module, momentum: float) -> None:
    """θ′ ← m θ′ + (1 − m) θ, in one fused call."""
    torch._foreach_lerp_(list(copy.parameters()), list(online.parameters()), 1 - momentum)
