"""The compiled denoiser for a product of two Gaussian matrices, with aspect ratio η ≤ 1.

The optimal estimate multiplies each singular value √λ by (1 − ξ)/√x, where ξ = (1 − η)/λ + 2η Re G. Then

    mmse = (1 − ∫ρ λ ξ²)/x = 1/(1 + x) − ∫ρ λ (ξ − 1/(1 + x))²/x,

and the derivative follows the flow dλ/dx = λ(1 − ξ)/x of the eigenvalues.
"""

import math

import numpy as np

from ..numerics.jit import inlined, kernel
from ..numerics.quadrature import NODES, SMOOTH, integrate, smooth_step
from .integrands import ENERGY, ERROR, MASS, SLOPE, checked_mmse, set_tolerances
from .quartic import (
    INNER,
    LEAST_EIGENVALUE,
    OUTER,
    P_MINUS,
    P_PLUS,
    POLE,
    Q_MINUS,
    Q_PLUS,
    ZERO,
    complex_root,
    distance_to,
    eigenvalue_at_odds,
    inner_root,
    outer_odds,
    point_distances,
    refine_outer_odds,
    support_in_odds,
)
from .series import product_series, product_series_holds
from .transforms import reciprocal

# Below this, the signal changes nothing that a double can hold.
_LEAST_SNR = 1e-20
_LARGE_EIGENVALUE = 1e6
# Scratch rows, after those of the integrands.
_STRETCH, _EIGENVALUE, _INNER, _OUTER = range(4, 8)
_ROWS = 9


@inlined
def product_integrands(
    snr: float, aspect: float, eigenvalue: float, shrinkage: float, spread: float, spread_slope: float
) -> tuple[float, float]:
    """Return what multiplies the density in the integrals of the error and its slope.

    `shrinkage` is ξ, `spread` is (Im ζ)² = (πλρ)², and `spread_slope` is its derivative in λ.
    """
    linear = 1 / (1 + snr) if snr < 1 else 0 * snr
    residual = shrinkage - linear
    drift = eigenvalue * (shrinkage * (2 - shrinkage) - 2 * snr * linear * linear)
    drift += 4 * aspect * aspect * (spread_slope - spread / eigenvalue) - (1 - aspect) ** 2 / eigenvalue
    error = eigenvalue * residual * residual
    return error, error * shrinkage + residual * drift


@kernel
def _factor(distances: np.ndarray, interval: int, odds: float, first: int, second: int) -> float:
    """Return |1 + ζ| (for the points p) or |1 + ηζ| (for q) at a real root."""
    zeros = distance_to(distances, interval, odds, first) * distance_to(distances, interval, odds, second)
    return zeros / (distance_to(distances, interval, odds, ZERO) * distance_to(distances, interval, odds, POLE))


@kernel
def _height(snr: float, w: complex, beyond: complex) -> float:
    """Return −Im ζ / Im w."""
    return 1 / (w.real**2 + w.imag**2) + snr / (beyond.real**2 + beyond.imag**2)


@kernel
def _fill_real_roots(work: np.ndarray, distances: np.ndarray, low: float, high: float) -> None:
    for i in range(NODES):
        s, work[_STRETCH, i] = smooth_step(work[-1, i], low, high)
        work[_INNER, i] = math.exp(s)
    for i in range(work.shape[1]):
        work[_EIGENVALUE, i], log_slope, _, _ = eigenvalue_at_odds(distances, INNER, work[_INNER, i])
        work[_STRETCH, i] *= log_slope
    # The outer odds go roughly as the inverse of the inner ones.
    middle = NODES // 2
    ratio = work[_INNER, middle] * outer_odds(distances, work[_EIGENVALUE, middle], 1 / work[_INNER, middle])
    for i in range(NODES):
        work[_OUTER, i] = ratio / work[_INNER, i]
    refine_outer_odds(distances, work[_EIGENVALUE], work[_OUTER])


@kernel
def _fill(work: np.ndarray, args: tuple[np.ndarray, float, float, float, float, float, bool]) -> None:
    distances, snr, aspect, width, low, high, with_information = args
    pole = distances[ZERO, POLE]
    _fill_real_roots(work, distances, low, high)
    for i in range(NODES):
        eigenvalue, inner, outer = work[_EIGENVALUE, i], work[_INNER, i], work[_OUTER, i]
        w, beyond = complex_root(distances, snr, aspect, eigenvalue, inner, outer)
        height = _height(snr, w, beyond)
        mass = -w.imag * height * work[_STRETCH, i]
        outer_factor = _factor(distances, OUTER, outer, Q_MINUS, Q_PLUS)
        if eigenvalue < _LARGE_EIGENVALUE:
            # ζ summed over the four roots is λ/η − 2 − 2/η, which gives Re ζ from the real ones.
            shrinkage = 1 - (aspect * _factor(distances, INNER, inner, P_MINUS, P_PLUS) - outer_factor) / eigenvalue
        else:
            # Here ξ is of order 1/λ, and the difference above would lose it.
            shrinkage = (1 + aspect + 2 * aspect * (reciprocal(w).real + snr * reciprocal(beyond).real)) / eigenvalue
        to_roots = (w - distance_to(distances, INNER, inner, ZERO)) * (
            beyond + distance_to(distances, OUTER, outer, POLE)
        )
        spread_slope = -height * ((beyond * beyond * reciprocal(w) + snr * w) * reciprocal(to_roots)).real
        error, slope = product_integrands(snr, aspect, eigenvalue, shrinkage, (w.imag * height) ** 2, spread_slope)
        work[MASS, i], work[ERROR, i], work[SLOPE, i] = mass, mass * error, mass * slope
        if not with_information:
            continue
        # The entropy of Y, with the inner integral of the logarithmic energy done exactly.
        square = w.real**2 + w.imag**2
        change = pole * (pole - 2 * w.real) / square
        logarithm = math.log1p(change) if change > -0.5 else math.log((beyond.real**2 + beyond.imag**2) / square)
        factors = snr / width * outer_factor * _factor(distances, INNER, inner, Q_MINUS, Q_PLUS)
        energy = (
            aspect * (math.log(square) - 2 * w.real / square) + width * logarithm + (1 - aspect) * math.log(factors)
        )
        work[ENERGY, i] = mass * energy / 4


def wide_ratios(aspect_ratio: float, width_ratio: float) -> tuple[float, float]:
    """Return the two ratios of Y or its transpose, whichever is the wider."""
    return min(aspect_ratio, 1 / aspect_ratio), width_ratio / max(aspect_ratio, 1.0)


@kernel
def product_curve(snrs: np.ndarray, aspect: float, width: float, with_information: bool) -> np.ndarray:
    """Return rows of mmse, its derivative and the information (if asked for), with NaN on failure."""
    curve = np.zeros((3, len(snrs)))
    work, totals, tolerances = np.empty((_ROWS, NODES)), np.empty(3 + with_information), np.empty(4)
    corner = (1 - aspect) ** 2 * math.log1p(-aspect) / aspect if aspect < 1 else 0.0
    constant = (aspect * math.log(aspect) - 1 - corner) / 4 + aspect / 2
    for point, snr in enumerate(snrs):
        if product_series_holds(snr, aspect, width):
            curve[0, point], curve[1, point], curve[2, point] = product_series(snr, aspect, width)
            continue
        distances = point_distances(snr, aspect, width)
        support = support_in_odds(distances)
        set_tolerances(snr, width / aspect, tolerances)
        totals[:] = 0.0
        for k in range(len(support)):
            args = (distances, snr, aspect, width, support[k, 0], support[k, 1], with_information)
            for half in range(2):
                integrate(_fill, half / 2, (half + 1) / 2, args, tolerances, totals, work, SMOOTH)
        # Dividing by the computed mass cancels the rounding that the integrals share, which a low rank magnifies.
        totals[ERROR:ENERGY] *= math.pi / totals[MASS]
        curve[0, point], curve[1, point] = checked_mmse(snr, totals)
        if with_information:
            curve[2, point] = totals[ENERGY] / math.pi - constant
    return curve


@kernel
def singular_density(points: np.ndarray, snr: float, aspect: float, width: float) -> np.ndarray:
    """Return the density of the singular values of Y/√d."""
    snr = max(snr, _LEAST_SNR)
    distances, density = point_distances(snr, aspect, width), np.zeros(len(points))
    for low, high in support_in_odds(distances):
        top = eigenvalue_at_odds(distances, INNER, math.exp(low))[0]
        bottom = eigenvalue_at_odds(distances, INNER, math.exp(high))[0]
        for i, point in enumerate(points):
            eigenvalue = max(point * point, 2 * LEAST_EIGENVALUE) if aspect == 1 else point * point
            if point >= 0 and not (eigenvalue <= bottom or eigenvalue >= top):
                inner = math.exp(inner_root(distances, eigenvalue, low, high))
                outer = outer_odds(distances, eigenvalue, 1 / inner)
                w, beyond = complex_root(distances, snr, aspect, eigenvalue, inner, outer)
                density[i] = 2 * w.imag * _height(snr, w, beyond) / (math.pi * math.sqrt(eigenvalue))
    return density
