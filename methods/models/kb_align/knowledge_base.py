"""The knowledge base: a memory that training writes from reports and inference only reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.layers import Attention
from methods.training import distributed


class KnowledgeBase(nn.Module):
    """Equations 6 to 8 of Yang et al. `state` is (slots, width) and is saved with the weights.

    `literal` is the rule as printed: M ← M + LN(MHA(M, T)), whose rows grow without bound.
    Otherwise M = LN(E) + S, where E is a learned table and S a moving average of normalised
    updates, so no row of S is longer than √width.
    """

    state: Tensor

    def __init__(
        self,
        slots: int,
        width: int,
        update_heads: int,
        read_heads: int,
        dropout: float,
        rate: float,
        literal: bool,
    ) -> None:
        super().__init__()
        self.rate, self.literal = rate, literal
        self.update = Attention(width, update_heads, dropout)
        self.reader = Attention(width, read_heads, dropout)
        self.norm = nn.LayerNorm(width)
        start = torch.eye(slots, width) if literal else torch.zeros(slots, width)
        self.register_buffer("state", start)
        if not literal:
            self.table = nn.Parameter(nn.init.kaiming_normal_(torch.empty(slots, width)))
            self.query_norm = nn.LayerNorm(width)

    def write(self, reports: Tensor, mask: Tensor) -> Tensor:
        """Fold in encoded reports (B, T, width); return the new state, which carries gradient."""
        with torch.autocast(reports.device.type, enabled=False):  # literal rows outgrow bf16
            past = self.state.clone()
            query = past if self.literal else self.query_norm(self.table + past)
            change = self.update(query.expand(len(reports), -1, -1), reports.float(), mask[:, None])
            change = distributed.average(change.mean(0))
            if self.literal:
                state = past + self.norm(change)
            else:
                state = past.lerp(F.layer_norm(change, change.shape[-1:]), self.rate)
        self.state.copy_(state.detach())
        return state

    def read(self, image: Tensor, state: Tensor) -> Tensor:
        """The image vector (B, width) → one knowledge token (B, 1, width)."""
        with torch.autocast(image.device.type, enabled=False):
            memory = state if self.literal else self.norm(self.table) + state
            return self.reader(image.float()[:, None], memory[None])
