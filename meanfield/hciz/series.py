"""The denoisers at small snr, as a series in the free cumulants of the signal."""

import math

import numpy as np

from ..numerics.jit import kernel


@kernel
def series_holds(snr: float, width_ratio: float, largest: float) -> bool:
    """Say whether the series is exact to rounding, for readouts of size up to `largest`."""
    return snr < 2e-3 * min(1.0, width_ratio / largest**2)


@kernel
def moment(values: np.ndarray, probabilities: np.ndarray, order: int) -> float:
    """Return E vⁿ."""
    total = 0.0
    for j in range(len(values)):
        total += probabilities[j] * values[j] ** order
    return total


@kernel
def small_snr_series(
    snr: float, width_ratio: float, values: np.ndarray, probabilities: np.ndarray
) -> tuple[float, float, float]:
    """Return mmse, its derivative and the information ¼ ln(1 + x) − Σ c_n rⁿ, where r = x/(1 + x)."""
    k3, k4, k5, k6, k7 = [moment(values, probabilities, n) * width_ratio ** (1 - n / 2) for n in range(3, 8)]
    coefficients = (
        k3**2 / 12,
        k4**2 / 16,
        k5**2 / 20 - k3**2 * k4 / 4,
        k6**2 / 24 - k3 * k4 * k5 / 2 - k4**3 / 12 + 5 * k3**4 / 24,
        k7**2 / 28 - k3 * k5 * k6 / 2 - k4**2 * k6 / 4 - k4 * k5**2 / 4 + k3**3 * k5 / 2 + 3 * k3**2 * k4**2 / 2,
    )
    return _sum_series(snr, coefficients, 1 / 4)


@kernel
def product_series_holds(snr: float, aspect: float, width: float) -> bool:
    """Say whether `product_series` is exact to rounding, for an aspect ratio of at most 1."""
    return snr < 1e-3 * min(1.0, width / math.sqrt(aspect), np.cbrt(width * width))


@kernel
def product_series(snr: float, aspect: float, width: float) -> tuple[float, float, float]:
    """Return the same for a product of two Gaussian matrices, whose information is ½ ln(1 + x) − Σ c_n rⁿ."""
    k = aspect / width**2
    return _sum_series(snr, (0.0, k / 8, 0.0, k * (k - (1 + aspect) / width) / 12, -k * k / 2), 1 / 2)


@kernel
def _sum_series(snr: float, coefficients: tuple[float, ...], factor: float) -> tuple[float, float, float]:
    """Sum from c₃ to c₇, given that the information is `factor` times the integral of the mmse."""
    shrink = 1 / (1 + snr)
    r = snr * shrink
    total = first = second = 0.0
    for n in range(3, 8):
        term = coefficients[n - 3] / factor * r ** (n - 2)
        total, first, second = total + term * r * r, first + n * term * r, second + n * (n - 1) * term
    mmse = shrink - first * shrink**2
    slope = -(shrink**2) * (1 - 2 * first * shrink + second * shrink**2)
    return mmse, slope, (math.log1p(snr) - total) * factor
