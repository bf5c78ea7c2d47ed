"""The visual-textual alignment loss."""

from torch import Tensor
from torch.nn import functional as F


def margin(labels: Tensor, others: Tensor, jaccard: bool) -> Tensor:
    """Equation 14, for 0/1 labels (B, 14): 0 if they agree, else at least 0.5.

    The differing labels are counted against all 14, or with `jaccard` against those positive in
    either report, as the authors' code does.
    """
    differing = (labels != others).sum(1)
    total = labels.maximum(others).sum(1).clamp(min=1) if jaccard else labels.shape[1]
    return (differing / total).clamp(min=0.5) * (differing > 0)


def triplet_loss(images: Tensor, reports: Tensor, labels: Tensor, jaccard: bool) -> Tensor:
    """Equation 11 on (B, width) vectors, with cross-modal negatives from the next study."""
    images, reports = F.normalize(images.float()), F.normalize(reports.float())
    gap = margin(labels, labels.roll(-1, 0), jaccard) - (images * reports).sum(1)
    wrong_report = (images * reports.roll(-1, 0)).sum(1)
    wrong_image = (images.roll(-1, 0) * reports).sum(1)
    return (F.relu(gap + wrong_report) + F.relu(gap + wrong_image)).mean()
