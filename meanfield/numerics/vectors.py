"""Linear algebra for kernels, without the cost of BLAS, LAPACK or slice assignment on small arrays."""

import numpy as np

from .jit import kernel, summing_kernel


@summing_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy as many entries as both have."""
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@kernel
def eliminate(system: np.ndarray) -> bool:
    """Solve n equations by Gauss's method. Their last column is the right side, and becomes the solution.

    Returns whether the determinant is positive. A singular system gives a solution that is not finite.
    """
    n, positive = len(system), True
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            pivot = i if abs(system[i, k]) > abs(system[pivot, k]) else pivot
        positive ^= (pivot != k) ^ (system[pivot, k] < 0)
        for j in range(k, n + 1):
            system[k, j], system[pivot, j] = system[pivot, j], system[k, j]
        for i in range(k + 1, n):
            factor = system[i, k] / system[k, k]
            for j in range(k + 1, n + 1):
                system[i, j] -= factor * system[k, j]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            system[i, n] -= system[i, j] * system[j, n]
        system[i, n] /= system[i, i]
    return positive
