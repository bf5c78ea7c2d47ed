"""Kernel ridge regression whose memory does not grow with the training split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1024

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class KernelRidge:
    """On unit vectors, with the kernel exp(γ (cos − 1)) and centred targets.

    The function is a sum over at most `landmarks` evenly spaced training vectors, fitted to all
    of them (the subset of regressors). With no more vectors than that, it is the exact solution.
    """

    landmarks: Floats
    coefficients: Floats
    means: Floats

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        targets: Callable[[slice], Floats],
        gamma: float,
        ridge: float,
        landmarks: int,
        progress: Callable[[int, int], None],
    ) -> "KernelRidge":
        """`targets` gives (rows, outputs) for a block of rows, so that all are never held."""
        count = len(vectors)
        chosen = vectors[np.linspace(0, count - 1, min(count, landmarks)).round().astype(int)]
        # The small diagonal keeps the system solvable when two studies have the same pictures.
        normal = ridge * (_kernel(chosen, chosen, gamma) + 1e-6 * np.eye(len(chosen)))
        products, kernel_sums, target_sums = np.zeros(1), np.zeros(1), np.zeros(1)
        for start in range(0, count, _BLOCK):
            progress(start, count)
            block = slice(start, start + _BLOCK)
            kernel, values = _kernel(vectors[block], chosen, gamma), targets(block)
            normal += kernel.T @ kernel
            products = products + kernel.T @ values
            kernel_sums, target_sums = kernel_sums + kernel.sum(0), target_sums + values.sum(0)
        means = target_sums / count
        coefficients = np.linalg.solve(normal, products - np.outer(kernel_sums, means))
        return cls(chosen, coefficients.astype(np.float32), means)

    def predict(self, vectors: Floats, gamma: float) -> Floats:
        return self.means + _kernel(vectors, self.landmarks, gamma) @ self.coefficients


def _kernel(rows: Floats, columns: Floats, gamma: float) -> Floats:
    return np.exp(gamma * (rows.astype(np.float64) @ columns.T - 1))
