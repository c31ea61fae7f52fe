"""Vector arithmetic for kernels, without the cost of calling BLAS on short vectors."""

import numpy as np

from .jit import summing_kernel


@summing_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
