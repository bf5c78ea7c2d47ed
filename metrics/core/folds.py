"""References whose predictions come from several models, one for each cross-validation fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metrics.core import resampling
from metrics.core.signature import fingerprint
from metrics.core.slices import Grouping

BY_FOLD = "fold"


@dataclass(frozen=True)
class Folds:
    """Given to a `Scorer` as its `training`. Whatever depends on the training reports is then
    worked out for each reference from those of its own fold."""

    numbers: NDArray[np.int64]
    """Each reference's fold, from 0."""
    training: Sequence[Sequence[str]]
    """The reports that each fold's model was trained on."""
    patients: Sequence[str] | None = None
    """Each reference's, if known. Whole patients are then resampled and shuffled, not studies."""

    @property
    def rows(self) -> list[NDArray[np.int64]]:
        """Each fold's references."""
        return [np.flatnonzero(self.numbers == fold) for fold in range(len(self.training))]

    def signature(self, ids: Sequence[str]) -> str:
        rows = zip(ids, self.numbers, self.patients or ids, strict=True)
        places = (f"{i}\t{fold}\t{patient}" for i, fold, patient in rows)
        return f"{len(self.training)}-{fingerprint(places)[:12]}"

    def grouping(self) -> Grouping:
        masks = {f"fold {fold + 1}": self.numbers == fold for fold in range(len(self.training))}
        return Grouping(BY_FOLD, masks)

    def wrong_studies(self, studies: NDArray[np.int64], shuffle: int) -> NDArray[np.int64]:
        """A shuffle within each fold. Across folds, a study would get a report from a model that
        trained on it, and the models' differences would count as what the images contributed."""
        source = np.empty(len(studies), np.int64)
        for rows in self.rows:
            own = np.unique(studies[rows], return_inverse=True)[1]
            source[rows] = rows[resampling.wrong_studies(own, shuffle)]
        return source
