"""Means of products of functions of correlated Gaussians, in one or two dimensions, by Mehler's formula.

For standard normal vectors with E[z z'ᵀ] = R, and coefficients k in orthonormal Hermite polynomials,

::

    E[g(z) g'(z')] = Σ_n k_nᵀ Symⁿ(R) k'_n

where k_n holds the terms of total degree n, and Symⁿ(R) is R acting on symmetric tensors: rⁿ in one dimension.
"""

import math
from functools import lru_cache

import numpy as np

from ...numerics.jit import summing_kernel
from ...numerics.slices import blocks

_REACH = {1: 8.5, 2: 6.5}
_WORK_PER_CALL = 200_000_000


class Grid:
    """Equally spaced points, which take a function to its Hermite coefficients up to a total degree."""

    def __init__(self, units: int, degree: int, density: float) -> None:
        half = math.ceil(_REACH[units] * density)
        axis = np.arange(-half, half + 1) / density
        weights = np.exp(-0.5 * axis * axis)
        self._basis = np.zeros((degree + 1, len(axis)))
        self._basis[0] = weights / weights.sum()
        for n in range(degree):
            self._basis[n + 1] = (axis * self._basis[n] - math.sqrt(n) * self._basis[n - 1]) / math.sqrt(n + 1)
        self.units, self.degree = units, degree
        if units == 1:
            self.points, self.weights, degrees = axis[None], self._basis[0], np.arange(degree + 1)
        else:
            self.points = np.array(np.meshgrid(axis, axis, indexing="ij")).reshape(2, -1)
            self.weights = np.outer(self._basis[0], self._basis[0]).ravel()
            degrees, second = np.tril_indices(degree + 1)
            self._packed = (degrees - second) * (degree + 1) + second
        self.terms, self._last = len(degrees), int(np.searchsorted(degrees, degree - degree // 8))

    def expand(self, values: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
        """Return the coefficients of each row, by rising degree. The last few also carry the power of all beyond."""
        if self.units == 1:
            coefficients = values @ self._basis.T
        else:
            side = self._basis.shape[1]
            square = self._basis @ values.reshape(-1, side, side) @ self._basis.T
            coefficients = square.reshape(len(values), -1).take(self._packed, axis=1)
        _carry_tail(coefficients, mean_squares, self._last)
        return coefficients

    def products(self, earlier: np.ndarray, latest: np.ndarray, correlations: np.ndarray, out: np.ndarray) -> None:
        """Write Σ_c E[g_sᵀ g_t] for each earlier s. Coefficients are stored as [unit · cluster, term]."""
        if self.units == 1:
            _products_on_line(earlier, latest, correlations, out)
            return
        for part in blocks(len(earlier), 3 * _WORK_PER_CALL / (self.degree**3 * len(latest))):
            _products_in_plane(earlier[part], latest, correlations[part], self.degree, out[part])


grid_of = lru_cache(maxsize=4)(Grid)


@summing_kernel
def _carry_tail(coefficients: np.ndarray, mean_squares: np.ndarray, last: int) -> None:
    for row in range(len(coefficients)):
        beyond, power = mean_squares[row], 1e-20 * mean_squares[row] + 1e-300
        for n in range(coefficients.shape[1]):
            beyond -= coefficients[row, n] ** 2
            power += coefficients[row, n] ** 2 * (n >= last)
        for n in range(last, coefficients.shape[1]):
            coefficients[row, n] *= math.sqrt(1 + max(beyond, 0.0) / power)


@summing_kernel
def _products_on_line(earlier: np.ndarray, latest: np.ndarray, correlations: np.ndarray, out: np.ndarray) -> None:
    powers = np.empty(latest.shape[1])
    for s in range(len(earlier)):
        r, power, count, total = min(max(correlations[s, 0, 0], -1.0), 1.0), 1.0, 0, 0.0
        while count < len(powers) and abs(power) > 1e-17:
            powers[count], power, count = power, power * r, count + 1
        for cluster in range(len(latest)):
            for n in range(count):
                total += earlier[s, cluster, n] * powers[n] * latest[cluster, n]
        out[s, 0, 0] = total


@summing_kernel
def _products_in_plane(
    earlier: np.ndarray, latest: np.ndarray, correlations: np.ndarray, degree: int, out: np.ndarray
) -> None:
    """Build Symⁿ(R) from Symⁿ⁻¹(R) ⊗ R, which is stable since it only projects. Row and column 0 are padding."""
    clusters, roots = len(latest) // 2, np.empty((degree + 1, 2, degree + 1))
    for n in range(degree + 1):
        for j in range(n + 1):
            roots[n, 0, j], roots[n, 1, j] = math.sqrt((n - j) / max(n, 1)), math.sqrt(j / max(n, 1))
    for s in range(len(earlier)):
        r, powers = correlations[s], np.zeros((2, degree + 2, degree + 2))
        powers[0, 1, 1] = 1.0
        first_first = first_second = second_first = second_second = 0.0
        for n in range(degree + 1):
            new, old, start = powers[n % 2], powers[1 - n % 2], n * (n + 1) // 2
            keep, turn = roots[n, 0], roots[n, 1]
            for i in range(n + 1 if n else 0):
                a, b, c, d = keep[i] * r[0, 0], turn[i] * r[1, 0], keep[i] * r[0, 1], turn[i] * r[1, 1]
                row, same, lower = new[i + 1], old[i + 1], old[i]
                for j in range(n + 1):
                    row[j + 1] = keep[j] * (a * same[j + 1] + b * lower[j + 1]) + turn[j] * (c * same[j] + d * lower[j])
            for cluster in range(clusters):
                first, second = latest[cluster, start:], latest[clusters + cluster, start:]
                for i in range(n + 1):
                    row, with_first, with_second = new[i + 1], 0.0, 0.0
                    for j in range(n + 1):
                        with_first += row[j + 1] * first[j]
                        with_second += row[j + 1] * second[j]
                    a, b = earlier[s, cluster, start + i], earlier[s, clusters + cluster, start + i]
                    first_first, first_second = first_first + a * with_first, first_second + a * with_second
                    second_first, second_second = second_first + b * with_first, second_second + b * with_second
        out[s, 0, 0], out[s, 0, 1], out[s, 1, 0], out[s, 1, 1] = first_first, first_second, second_first, second_second
