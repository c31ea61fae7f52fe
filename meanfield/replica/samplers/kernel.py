"""The kernel of infinitely many random features: for one layer, with a = |x|/√d and c = cos(x, x'),

K(x, x') = Σ_m b_m(a) b_m(a') c^m,        b_m(a) = E[σ(a z) He_m(z)] / √m!

Each further layer takes its a and c from the kernel of the one before.
"""

import math
from typing import Any

import numpy as np

from ...numerics.jit import kernel
from ...numerics.rules import normal_grid
from .instance import Instance
from .units import Unit, apply

_MOST_TERMS = 64
_SMALLEST_TERM = 1e-8
_SPACING, _NORMS = 1 / 200, 200


class Kernel:
    """Between any samples of an instance, which are numbered with the training ones first."""

    def __init__(self, instance: Instance) -> None:
        self.device = device = instance.device
        self.directions = device.xp.concat([*instance.inputs, *instance.test_inputs], axis=1)
        lengths = np.sqrt(device.get(device.xp.einsum("ij,ij->j", self.directions, self.directions)))
        self.directions /= device.put(np.maximum(lengths, 1e-30))
        self.series: list[Any] = []
        norms, diagonal, probe = lengths / math.sqrt(len(self.directions)), np.ones(len(lengths)), slice(0, 500)
        for depth, layer in enumerate(instance.design.layers, 1):
            largest_cosine = np.abs(np.triu(device.get(self.tile(probe, probe)), 1)).max()
            coefficients, squares = _expand(layer.unit, norms, instance.design.dtype, largest_cosine)
            norms = np.sqrt(squares)
            if depth < len(instance.design.layers):
                coefficients /= np.maximum(norms, 1e-30)
            diagonal = np.polynomial.polynomial.polyval(diagonal, coefficients**2, tensor=False)
            self.series.append(device.put(coefficients))
        self.remainder = np.maximum(squares - diagonal, 0.0)
        """What the series leave out on the diagonal, the one place where they converge slowly."""

    def tile(self, rows: slice, columns: slice) -> Any:
        """Return a block of the kernel."""
        values = self.directions[:, rows].T @ self.directions[:, columns]
        for series in self.series:
            left, right = series[:, rows], series[:, columns]
            if self.device.xp is np:
                _sum_series(np.ascontiguousarray(left), np.ascontiguousarray(right), values)
                continue
            cosines, values = values, 0.0
            for degree in reversed(range(len(series))):
                values = values * cosines + left[degree, :, None] * right[degree]
        return values


def _expand(unit: Unit, norms: np.ndarray, dtype: Any, largest_cosine: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the b_m that count off the diagonal, and E σ², at each norm. They are interpolated from a grid."""
    z, weights = normal_grid(_SPACING * np.arange(0.5 - 12 / _SPACING, 12 / _SPACING))
    grid = np.unique(
        np.r_[np.linspace(norms.min(), norms.max(), _NORMS), np.quantile(norms, np.linspace(0, 1, _NORMS))]
    )
    values = apply(np, unit, np.outer(grid, z).astype(dtype))[0].astype(float)
    scales = np.cumprod(np.sqrt(np.r_[1, 1:_MOST_TERMS]))
    table = (values * weights) @ np.polynomial.hermite_e.hermevander(z, _MOST_TERMS - 1) / scales
    sizes = np.mean(table**2, axis=0) * largest_cosine ** np.arange(_MOST_TERMS)
    terms = np.flatnonzero(sizes >= _SMALLEST_TERM * sizes.sum()).max() + 1
    coefficients = np.array([np.interp(norms, grid, column) for column in table.T[:terms]])
    return coefficients, np.interp(norms, grid, values**2 @ weights)


@kernel
def _sum_series(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> None:
    """Replace the cosines by the sum, a row at a time so that Horner's rule stays in the cache."""
    total = np.empty(values.shape[1], values.dtype)
    for i in range(len(values)):
        for j in range(len(total)):
            total[j] = 0
        for degree in range(len(left) - 1, -1, -1):
            factor = left[degree, i]
            for j in range(len(total)):
                total[j] = total[j] * values[i, j] + factor * right[degree, j]
        for j in range(len(total)):
            values[i, j] = total[j]
