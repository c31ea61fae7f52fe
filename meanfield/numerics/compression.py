"""Replacing a long sum over positive points by a short one, for summands with no pole close to the points."""

import math

import numpy as np

from .chebyshev import interpolation
from .jit import kernel, summing_kernel

ORDER = 16
_BLOCK = 256
# The least sum of a pole's distances from a bin's ends, in widths. An octave has 3 for a pole at 0.
# A wider bin needs more, since a power law puts nearly all of its weight at the very end.
_CLEARANCE, _WIDE_CLEARANCE = 2.95, 5.0
# Reversed, so that nodes descend like the points.
_CHEBYSHEV_POINTS, _WEIGHTS_FROM_MOMENTS = (np.ascontiguousarray(array[::-1]) for array in interpolation(ORDER))


def compress(points: np.ndarray, masses: np.ndarray, origin: float) -> np.ndarray:
    """Replace the points in each octave of ``points - origin`` by Chebyshev nodes.

    `points` must descend. Octaves with few points keep them. Returns four rows: the nodes, descending; the
    weights that reproduce Σ f(x); those for Σ mass f(x); and the running sum of the first weights, which is
    an exact whole number at the end of each octave.
    """
    return compress_bins(points, np.ones(len(points)), masses, octave_ends(points, origin))


def compress_bins(points: np.ndarray, counts: np.ndarray, masses: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Like `compress`, for points that have `counts` and bins that stop before the indices in `ends`.

    In a bin of more than two octaves, the first weights are those for an f that vanishes at 0.
    """
    table = np.empty((4, min(len(points), ORDER * len(ends))))
    return table[:, : _fill_table(points, counts, masses, ends, table)].copy()


@kernel
def _first_below(points: np.ndarray, first: int, limit: float) -> int:
    """Return the first index after `first` whose point is at most `limit`."""
    low, high = first + 1, len(points)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if points[middle] > limit else (low, middle)
    return low


@kernel
def octave_ends(points: np.ndarray, origin: float) -> np.ndarray:
    """Return where each octave of ``points - origin`` ends."""
    ends, first = [], 0
    while first < len(points):
        first = _first_below(points, first, 0.5 * (points[first] + origin))
        ends.append(first)
    return np.array(ends)


@kernel
def _is_clear(low: float, high: float, poles: np.ndarray) -> bool:
    """Return whether interpolation from low to high converges as fast as on an octave, despite the poles."""
    if high - low < 1e-14 * high:
        return True
    scale, least = 1 / (high - low), _WIDE_CLEARANCE if high > 4 * low else _CLEARANCE
    for pole in poles:
        x, y = (pole.real - low) * scale, pole.imag * scale
        if abs(x) < 3 and abs(y) < 3 and math.sqrt(x * x + y * y) + math.sqrt((x - 1) ** 2 + y * y) < least:
            return False
    return True


@kernel
def ends_clear_of(points: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """Return the ends of wide bins, halved until each holds few points or is far from every complex pole."""
    ends, first = [], 0
    while first < len(points):
        end = len(points)
        while end - first > ORDER and not _is_clear(points[end - 1], points[first], poles):
            end = _first_below(points, first, 0.5 * (points[first] + points[end - 1]))
        ends.append(end)
        first = end
    return np.array(ends)


@kernel
def octaves_suffice_below(poles: np.ndarray, smallest: float) -> float:
    """Return a level up to 1, such that every octave between `smallest` and it is far from the poles."""
    level = max(smallest, 1e-300)
    while level < 1 and _is_clear(0.6 * level, 1.2 * level, poles):
        level *= 1.2
    return min(level, 1.0)


@kernel
def _fill_table(points: np.ndarray, counts: np.ndarray, masses: np.ndarray, ends: np.ndarray, table: np.ndarray) -> int:
    size, first, total = 0, 0, 0.0
    moments = np.empty((2, ORDER))
    for end in ends:
        low, half_width = points[end - 1], 0.5 * (points[first] - points[end - 1])
        if end - first <= ORDER:
            for i in range(first, end):
                total += counts[i]
                table[0, size], table[1, size], table[2, size], table[3, size] = points[i], counts[i], masses[i], total
                size += 1
        else:
            wide = points[first] > 4 * low
            weights = counts[first:end] * points[first:end] if wide else counts[first:end]
            _fill_moments(points[first:end], weights, masses[first:end], low, half_width, moments)
            running = total
            for node in range(ORDER if half_width > 0 else 1):
                count, mass = moments[0, 0], moments[1, 0]
                if half_width > 0:
                    count = mass = 0.0
                    for degree in range(ORDER):
                        count += _WEIGHTS_FROM_MOMENTS[node, degree] * moments[0, degree]
                        mass += _WEIGHTS_FROM_MOMENTS[node, degree] * moments[1, degree]
                table[0, size] = low + half_width * (1 + _CHEBYSHEV_POINTS[node])
                count = count / table[0, size] if wide else count
                running += count
                table[1, size], table[2, size], table[3, size] = count, mass, running
                size += 1
            total = table[3, size - 1] = running if wide else total + moments[0, 0]
        first = end
    return size


@summing_kernel
def _fill_moments(
    points: np.ndarray, counts: np.ndarray, masses: np.ndarray, low: float, half_width: float, moments: np.ndarray
) -> None:
    """Sum the Chebyshev polynomials over the points, with their counts and with their masses."""
    x, previous, current = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    moments.fill(0.0)
    for first in range(0, len(points), _BLOCK):
        block, block_masses = points[first : first + _BLOCK], masses[first : first + _BLOCK]
        block_counts = counts[first : first + _BLOCK]
        for i in range(len(block)):
            x[i] = (block[i] - low) / half_width - 1
            previous[i], current[i] = x[i], 1.0
        for degree in range(ORDER):
            count = mass = 0.0
            for i in range(len(block)):
                count += current[i] * block_counts[i]
                mass += current[i] * block_masses[i]
                previous[i], current[i] = current[i], 2 * x[i] * current[i] - previous[i]
            moments[0, degree] += count
            moments[1, degree] += mass
