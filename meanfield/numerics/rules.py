"""Fixed rules of integration, as points and weights."""

import math
from functools import cache

import numpy as np


@cache
def legendre_rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gauss rule on [0, 1]. It is shared between callers, so do not write to it."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (1 + points) / 2, weights / 2


def normal_rule(edges: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points and weights for a standard normal mean, with a Gauss rule between edges along the last axis."""
    points, weights = legendre_rule(nodes)
    widths = np.diff(edges)[..., None]
    z = edges[..., :-1, None] + widths * points
    shape = (*edges.shape[:-1], -1)
    return z.reshape(shape), (np.exp(-0.5 * z * z) * (widths * (weights / math.sqrt(2 * math.pi)))).reshape(shape)


def normal_grid(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced points with the trapezoid weights of a standard normal mean."""
    return z, np.exp(-0.5 * z * z) * ((z[-1] - z[0]) / (len(z) - 1) / math.sqrt(2 * math.pi))
