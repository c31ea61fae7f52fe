"""Replacing a long sum over positive points by a short one, for summands that are smooth in log x."""

import math

import numpy as np

from .chebyshev import interpolation
from .jit import kernel, summing_kernel

ORDER = 16
_BLOCK = 256
# Reversed, so that nodes descend like the points.
_CHEBYSHEV_POINTS, _WEIGHTS_FROM_MOMENTS = (np.ascontiguousarray(array[::-1]) for array in interpolation(ORDER))


def compress(points: np.ndarray, masses: np.ndarray, origin: float) -> np.ndarray:
    """Replace the points in each octave of ``points - origin`` by Chebyshev nodes.

    `points` must descend. Octaves with few points keep them. Returns four rows: the nodes, descending; the
    weights that reproduce Σ f(x); those for Σ mass f(x); and the running sum of the first weights, which is
    an exact whole number at the end of each octave.
    """
    octaves = math.ceil(math.log2(points[0] - origin) - math.log2(points[-1] - origin)) + 2
    table = np.empty((4, min(len(points), ORDER * octaves)))
    return table[:, : _fill_table(points, masses, origin, table)].copy()


@kernel
def _fill_table(points: np.ndarray, masses: np.ndarray, origin: float, table: np.ndarray) -> int:
    size = first = 0
    moments = np.empty((2, ORDER))
    while first < len(points):
        limit = 0.5 * (points[first] - origin)
        end = first + 1
        while end < len(points) and points[end] - origin > limit:
            end += 1
        if end - first <= ORDER:
            for i in range(first, end):
                table[0, size], table[1, size], table[2, size], table[3, size] = (
                    points[i],
                    1.0,
                    masses[i],
                    i + 1.0,
                )
                size += 1
        else:
            low, half_width = points[end - 1], 0.5 * (points[first] - points[end - 1])
            _fill_moments(points[first:end], masses[first:end], low, half_width, moments)
            running = float(first)
            for node in range(ORDER if half_width > 0 else 1):
                count, mass = moments[0, 0], moments[1, 0]
                if half_width > 0:
                    count = mass = 0.0
                    for degree in range(ORDER):
                        count += _WEIGHTS_FROM_MOMENTS[node, degree] * moments[0, degree]
                        mass += _WEIGHTS_FROM_MOMENTS[node, degree] * moments[1, degree]
                running += count
                table[0, size] = low + half_width * (1 + _CHEBYSHEV_POINTS[node])
                table[1, size], table[2, size], table[3, size] = count, mass, running
                size += 1
            table[3, size - 1] = end
        first = end
    return size


@summing_kernel
def _fill_moments(points: np.ndarray, masses: np.ndarray, low: float, half_width: float, moments: np.ndarray) -> None:
    """Sum the Chebyshev polynomials over the points, plainly and with their masses."""
    x, previous, current = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    moments.fill(0.0)
    for first in range(0, len(points), _BLOCK):
        block, block_masses = points[first : first + _BLOCK], masses[first : first + _BLOCK]
        for i in range(len(block)):
            x[i] = (block[i] - low) / half_width - 1
            previous[i], current[i] = x[i], 1.0
        for degree in range(ORDER):
            count = mass = 0.0
            for i in range(len(block)):
                count += current[i]
                mass += current[i] * block_masses[i]
                previous[i], current[i] = current[i], 2 * x[i] * current[i] - previous[i]
            moments[0, degree] += count
            moments[1, degree] += mass
