"""CheXpert's 14 observations, and what a labeler is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

LABELS = (
    "No Finding",
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Lesion",
    "Lung Opacity",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)
FIVE_LABELS = ("Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion")
POSITIVE, NEGATIVE, UNCERTAIN = 1.0, 0.0, -1.0

Labels = NDArray[np.float32]
"""(reports, 14) in the order of `LABELS`: 1, 0, -1 for uncertain, NaN for unmentioned."""


class Labeler(Protocol):
    name: str
    """Goes into the signature, so it changes whenever the labels would."""

    def label(self, reports: Sequence[str]) -> Labels: ...


def unmentioned(count: int) -> Labels:
    return np.full((count, len(LABELS)), np.nan, dtype=np.float32)


def present(labels: Labels, uncertain: int = 0) -> NDArray[np.bool_]:
    """Labels as yes or no, with uncertain counted as 0 or 1."""
    return (labels == POSITIVE) | ((labels == UNCERTAIN) & bool(uncertain))
