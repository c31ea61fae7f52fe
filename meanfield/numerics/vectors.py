"""Vector arithmetic for kernels, without the cost of BLAS or of slice assignment on short vectors."""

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
