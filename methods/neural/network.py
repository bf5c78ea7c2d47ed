"""What a neural method adds to the shared loop and search: an image encoding and a loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.config import NeuralConfig
from methods.neural.decoder import Decoder
from methods.neural.layers import Dropout
from methods.vision.encoders import ImageEncoder
from methods.vision.features import Standardise
from metrics.base.errors import InputError

Encoder = ImageEncoder | Standardise
"""Images (B, views, …) → (B, views, encoder.tokens, encoder.width); token 0 is the summary."""


@dataclass(frozen=True)
class Batch:
    """B training studies on the device, as `Network.forward` gets them."""

    images: Tensor
    """What the encoder takes: pixels, or cached features."""
    tokens: Tensor
    """(B, T): start, report, end, padding."""
    mask: Tensor
    """(B, T): False at padding."""
    labels: Tensor
    """(B, 14), 0 or 1."""
    rows: Tensor
    """(B,): positions in the training split."""
    weight: Tensor | float = 1.0
    """Of the generation loss. It undoes the favour that batching by length shows short reports."""
    shared_size: int | None = None
    """Under torchrun, the studies in the whole batch, of which this rank has B."""


@dataclass(frozen=True)
class Encoding:
    """What `Network.encode` makes of B studies' images."""

    memory: Tensor
    """(B, S, width): what the decoder attends to."""
    probabilities: Tensor | None = None
    """(B, 14), if the network predicts the labels."""
    evidence: dict[str, Tensor] = field(default_factory=dict)
    """Each (B, …); a study's rows go to `NeuralMethod.explain`."""


def all_patches(features: Tensor) -> Tensor:
    """(B, views, tokens, width) → (B, patches, width): every view's tokens but its summary."""
    return features[:, :, 1:].flatten(1, 2)


def joined(parts: Sequence[Encoding]) -> Encoding:
    """Several batches' encodings as one."""
    chances = [part.probabilities for part in parts if part.probabilities is not None]
    return Encoding(
        torch.cat([part.memory for part in parts]),
        torch.cat(chances) if chances else None,
        {name: torch.cat([part.evidence[name] for part in parts]) for name in parts[0].evidence},
    )


class Component(nn.Module):
    """Marks a part of a network for `probe`, and changes nothing.

    In `encode`, pass the part's output through it: one tensor or several, each with a row for each
    study. `probe` then swaps these between studies, and reports the effect under `name`.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, *values: Tensor) -> Any:
        return values if len(values) > 1 else values[0]


class Network(nn.Module):
    """The trained part of a `NeuralMethod`. A subclass sets `decoder` and defines `encode`.

    config: the method's settings.
    encoder: the one given to `NeuralMethod.build`; `features` runs it.
    """

    decoder: Decoder
    not_inherited: ClassVar[tuple[str, ...]] = ()
    """The parts that `init_from` never takes from another model, such as queues."""

    def __init__(self, config: NeuralConfig, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.wrapper_layer: nn.Module = nn.Identity()  # a wrapper method may replace it
        self.feature_dropout = Dropout(config.feature_dropout)
        self.label_smoothing = config.label_smoothing

    def features(self, images: Tensor) -> Tensor:
        """(B, views, encoder.tokens, encoder.width)."""
        return self.feature_dropout(self.wrapper_layer(self.encoder(images)))

    def encode(self, images: Tensor) -> Encoding:
        """Everything that generation sees. It must change no state."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """One training step's `loss`, with any other scalars to log."""
        memory = self.encode(batch.images).memory
        return self._with_extra({"loss": self.generation_loss(memory, batch)}, memory, batch)

    def extra_losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Scalars to add to the loss, already weighted; each is logged under its name. `features`
        (B, S, width) are the image tokens of `dcl` and `kb_align`, before the graph or knowledge
        base, and in any other network the decoder's memory."""
        return {}

    def _with_extra(
        self, losses: dict[str, Tensor], features: Tensor, batch: Batch
    ) -> dict[str, Tensor]:
        for name, loss in self.extra_losses(features, batch).items():
            if name in losses or loss.ndim:
                raise InputError(
                    f"the extra loss {name} must be a scalar, and not be named {', '.join(losses)}"
                )
            losses = losses | {"loss": losses["loss"] + loss, name: loss}
        return losses

    def generation_loss(self, memory: Tensor, batch: Batch) -> Tensor:
        """Teacher-forced cross-entropy, averaged over the batch's real tokens."""
        return self._token_loss(self.decoder(batch.tokens[:, :-1], memory), batch)

    def _token_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        targets = batch.tokens[:, 1:].masked_fill(~batch.mask[:, 1:], -100)
        return batch.weight * F.cross_entropy(
            logits.float().flatten(0, 1), targets.flatten(), label_smoothing=self.label_smoothing
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Those trained at `pretrained_learning_rate`."""
        return self.encoder.parameters()

    def undecayed_parameters(self) -> Iterable[Tensor]:
        """New parameters that weight decay leaves alone."""
        return ()

    def end_epoch(self, batches: Iterable[Batch]) -> None:
        """Called in evaluation mode before validation, with the training split at hand."""
