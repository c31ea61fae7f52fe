"""The bare linear algebra that bounds a simulator."""

import numpy as np


def products(shapes, draws=0, dtype=np.float64, eigh=(0, 1)):
    """Return a call that draws Gaussian numbers, multiplies and diagonalizes, and does nothing else.

    Each of `shapes` is (how often, rows, inner size, columns), and `eigh` is (how often, rows).
    """
    rng = np.random.default_rng(0)
    factors = [(int(count), rng.random((m, k), dtype), rng.random((k, n), dtype)) for count, m, k, n in shapes]
    root = rng.standard_normal((eigh[1], eigh[1]))
    symmetric = root @ root.T

    def call():
        rng.standard_normal(int(draws), dtype)
        for count, left, right in factors:
            for _ in range(count):
                left @ right
        for _ in range(int(eigh[0])):
            np.linalg.eigh(symmetric)

    return call
