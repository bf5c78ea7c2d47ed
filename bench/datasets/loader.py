"""A split for a training loop of one's own. This module imports torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.lib.format import open_memmap
from torch import Tensor

from methods.interface import Studies


class ReportDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """What `Dataset.torch_dataset` gives."""

    def __init__(
        self,
        ids: Sequence[str],
        reports: Sequence[str],
        tokens: Sequence[str],
        studies: Studies,
        transform: Callable[[Tensor], Tensor] | None,
    ) -> None:
        self.ids, self.reports, self.tokens, self.transform = ids, reports, tokens, transform
        self._pixels, self._views = studies.pixels, studies.views

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> dict[str, Any]:
        images = torch.from_numpy(np.array(self._pixels[self._views[row]]))[:, None] / 255
        return {
            "id": self.ids[row],
            "images": self.transform(images) if self.transform else images,
            "report": self.reports[row],
            "tokens": self.tokens[row],
        }

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the cache again. Pickling would copy all of it into each one."""
        return vars(self) | {"_pixels": getattr(self._pixels, "filename", None) or self._pixels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not isinstance(state["_pixels"], np.ndarray):
            self._pixels = open_memmap(state["_pixels"], "r")
