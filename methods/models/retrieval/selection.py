"""Each candidate text's expected similarity to a study's true report, from a unit vector."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methods.interface import ConfigT, Runtime, Task
from methods.models.baselines import Copier
from metrics.base.settings import Config, setting
from metrics.base.storage import load_arrays, save_arrays
from metrics.text.similarity import Similarity

_BLOCK, _PREDICTED_BLOCK = 1024, 256

Floats = NDArray[np.floating]
Arrays = dict[str, NDArray[Any]]


class Fitted(Copier[ConfigT]):
    """What it learns is in `stored` and `arrays`."""

    arrays: Arrays

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_arrays(folder / "weights.safetensors", self.arrays)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.arrays = load_arrays(folder / "weights.safetensors")


@dataclass(frozen=True)
class SelectionConfig(Config):
    gamma: float = setting(1.0, "sharpness of the kernel exp(gamma × (cosine − 1))", 0.01, 50)
    ridge: float = setting(10.0, "regularisation; more gives fewer, safer reports", 0.001)
    overlap: float = setting(1.5, "weight of n-gram overlap beside CIDEr in the similarity", 0)
    candidates: int = setting(3000, "training reports to choose from, the most frequent first", 1)
    landmarks: int = setting(3000, "training studies that a new one is compared with", 1)


def shortlist(texts: Sequence[str], count: int) -> list[str]:
    """The most frequent texts. Ties are broken by checksum, not by the order of a sorted file."""
    uses = Counter(texts)
    return sorted(uses, key=lambda text: (-uses[text], zlib.crc32(text.encode())))[:count]


def fit_similarities(
    task: Task,
    vectors: Floats,
    texts: Sequence[str],
    config: SelectionConfig,
    runtime: Runtime,
    with_labels: bool = False,
) -> Arrays:
    """The arrays that `expected_similarities` takes. `with_labels`, each of its rows goes on with
    the expected value of each label."""
    similarity = Similarity.fit(task.reports)

    def targets(rows: slice) -> Floats:
        runtime.progress("training", rows.start, len(vectors))
        values = similarity.between(texts, task.reports[rows], config.overlap).T
        return np.hstack([values, task.labels[rows]]) if with_labels else values

    return kernel_ridge(vectors, targets, config)


def kernel_ridge(
    vectors: Floats, targets: Callable[[slice], Floats], config: SelectionConfig
) -> Arrays:
    """Kernel ridge regression on unit vectors, with the kernel exp(γ (cos − 1)), centred targets
    and memory that does not grow with the training split. `targets` gives (rows, outputs) for a
    block of rows, so that all are never held.

    The function is a sum over at most `landmarks` evenly spaced training vectors, fitted to all
    of them (the subset of regressors). With no more vectors than that, it is the exact solution.
    """
    count, gamma = len(vectors), config.gamma
    chosen = vectors[np.linspace(0, count - 1, min(count, config.landmarks)).round().astype(int)]
    # The small diagonal keeps the system solvable when two studies have the same pictures.
    normal = config.ridge * (_kernel(chosen, chosen, gamma) + 1e-6 * np.eye(len(chosen)))
    products, kernel_sums, target_sums = np.zeros(1), np.zeros(1), np.zeros(1)
    for start in range(0, count, _BLOCK):
        block = slice(start, start + _BLOCK)
        kernel, values = _kernel(vectors[block], chosen, gamma), targets(block)
        normal += kernel.T @ kernel
        products = products + kernel.T @ values
        kernel_sums, target_sums = kernel_sums + kernel.sum(0), target_sums + values.sum(0)
    means = target_sums / count
    coefficients = np.linalg.solve(normal, products - np.outer(kernel_sums, means))
    return {"landmarks": chosen, "coefficients": coefficients.astype(np.float32), "means": means}


def expected_similarities(vectors: Floats, arrays: Arrays, gamma: float) -> Iterator[Floats]:
    """A row for each study, with a value for each candidate."""
    for start in range(0, len(vectors), _PREDICTED_BLOCK):
        kernel = _kernel(vectors[start : start + _PREDICTED_BLOCK], arrays["landmarks"], gamma)
        yield from arrays["means"] + kernel @ arrays["coefficients"]


def _kernel(rows: Floats, columns: Floats, gamma: float) -> Floats:
    return np.exp(gamma * (rows.astype(np.float64) @ columns.T - 1))
