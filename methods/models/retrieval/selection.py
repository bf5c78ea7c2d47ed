"""Each candidate text's expected similarity to a study's true report, from a unit vector."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from methods.interface import Runtime, Task
from methods.models.retrieval.kernel_ridge import KernelRidge
from metrics.text.similarity import Similarity

_BLOCK = 256


class SelectionSettings(Protocol):
    @property
    def gamma(self) -> float: ...
    @property
    def ridge(self) -> float: ...
    @property
    def overlap(self) -> float: ...
    @property
    def landmarks(self) -> int: ...


def shortlist(texts: Sequence[str], count: int) -> list[str]:
    """The most frequent texts. Ties are broken by checksum, not by the order of a sorted file."""
    uses = Counter(texts)
    return sorted(uses, key=lambda text: (-uses[text], zlib.crc32(text.encode())))[:count]


def fit_similarities(
    task: Task,
    vectors: NDArray[np.float32],
    candidates: Sequence[str],
    config: SelectionSettings,
    runtime: Runtime,
) -> dict[str, NDArray[Any]]:
    """The arrays that `expected_similarities` takes."""
    similarity = Similarity.fit(task.reports)
    model = KernelRidge.fit(
        vectors,
        lambda rows: similarity.between(candidates, task.reports[rows], config.overlap).T,
        config.gamma,
        config.ridge,
        config.landmarks,
        lambda done, total: runtime.progress("training", done, total),
    )
    return vars(model)


def expected_similarities(
    vectors: NDArray[np.float32], arrays: Mapping[str, NDArray[Any]], gamma: float
) -> Iterator[NDArray[np.floating]]:
    """A row for each study, with a value for each candidate."""
    model = KernelRidge(*(arrays[key] for key in ("landmarks", "coefficients", "means")))
    for start in range(0, len(vectors), _BLOCK):
        yield from model.predict(vectors[start : start + _BLOCK], gamma)
