"""The knowledge base: a memory that training writes from reports and inference only reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.layers import Attention
from methods.training import distributed

_SHARPNESS = 6.0
"""The standard deviation of the update's attention logits at the start; torch's gives 1/3."""


def mean_cosine(rows: Tensor) -> Tensor:
    """Between two different rows. It is 1 where a memory stores one thing in all its slots."""
    count = len(rows)
    if count == 1:
        return rows.new_ones(())
    return (F.normalize(rows).sum(0).square().sum() - count) / (count * (count - 1))


def effective_rank(rows: Tensor) -> float:
    """Roy and Vetterli's: about how many independent things a memory stores."""
    singular = torch.linalg.svdvals(rows.cpu().float())
    if not singular.any():
        return 0.0
    return float(torch.special.entr(singular / singular.sum()).sum().exp())


class KnowledgeBase(nn.Module):
    """Equations 6 to 8 of Yang et al. `state` is (slots, width) and is saved with the weights.

    `literal` is the rule as printed: M ← M + LN(MHA(M, T)), whose rows grow without bound.
    Otherwise M = LN(E) + S, where E is a learned table and S a moving average of normalised
    updates, so no row of S is longer than √width.

    Left `alike`, the slots attend evenly to every word, and all store the same mean. `distinct`
    keeps the rule, but starts its attention sharp and asks with E alone, so that what the slots
    share cannot make their questions alike. `competing` is ours: each word is divided among the
    slots, by a softmax over them. Both subtract the slots' mean update, since training makes the
    part that they share so large that the norm would leave little else.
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
        writing: str = "alike",
    ) -> None:
        super().__init__()
        self.rate, self.literal, self.writing = rate, literal, writing
        self.update = Attention(width, update_heads, dropout)
        self.reader = Attention(width, read_heads, dropout)
        self.norm = nn.LayerNorm(width)
        start = torch.eye(slots, width) if literal else torch.zeros(slots, width)
        self.register_buffer("state", start)
        if not literal:
            self.table = nn.Parameter(nn.init.kaiming_normal_(torch.empty(slots, width)))
            self.query_norm = nn.LayerNorm(width)
        for weight in self.sharp_weights():
            nn.init.normal_(weight, std=(_SHARPNESS / width) ** 0.5)

    def sharp_weights(self) -> list[Tensor]:
        """The weights that keep the slots apart. Their gradient is smaller than the paper's weight
        decay, which would therefore shrink them until the slots were alike again."""
        if self.literal or self.writing == "alike":
            return []
        return [self.update.query.weight, self.update.key.weight]

    def write(self, reports: Tensor, mask: Tensor) -> Tensor:
        """Fold in encoded reports (B, T, width); return the new state, which carries gradient."""
        with torch.autocast(reports.device.type, enabled=False):  # literal rows outgrow bf16
            past = self.state.clone()
            change = distributed.average(self._updates(past, reports.float(), mask).mean(0))
            if self.literal:
                state = past + self.norm(change)
            else:
                if self.writing != "alike" and len(change) > 1:
                    change = change - change.mean(0)
                state = past.lerp(F.layer_norm(change, change.shape[-1:]), self.rate)
        self.state.copy_(state.detach())
        return state

    def _updates(self, past: Tensor, reports: Tensor, mask: Tensor) -> Tensor:
        """What each report would write into each slot (B, slots, width)."""
        if self.literal:
            query = past
        else:
            query = self.query_norm(self.table + past if self.writing == "alike" else self.table)
        query = query.expand(len(reports), -1, -1)
        if self.literal or self.writing != "competing":
            return self.update(query, reports, mask[:, None])
        keys, values = self.update.project(reports)
        asked = self.update.query(query).unflatten(-1, (self.update.heads, -1)).transpose(1, 2)
        shares = (asked @ keys.mT / keys.shape[-1] ** 0.5).softmax(2) * mask[:, None, None]
        # Divided by a slot's mean share, so that a report with none of its words writes little.
        shares = shares / (shares.sum(3, keepdim=True).mean(0, keepdim=True) + 1e-6)
        return self.update.output((shares @ values).transpose(1, 2).flatten(2))

    def read(self, image: Tensor, state: Tensor) -> Tensor:
        """The image vector (B, width) → one knowledge token (B, 1, width)."""
        with torch.autocast(image.device.type, enabled=False):
            memory = state if self.literal else self.norm(self.table) + state
            return self.reader(image.float()[:, None], memory[None])
