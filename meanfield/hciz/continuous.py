"""The compiled symmetric denoiser for uniform and Gaussian readouts.

A Gauss rule cannot stand in for these laws, because at large snr the readouts of size snr^(−1/2) matter. Both are
symmetric, so only u ≥ 0 is visited.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.jit import kernel, portable
from ..numerics.quadrature import NODES, SMOOTH, integrate
from ..numerics.roots import bisect, bracketed_newton
from .integrands import (
    ENERGY,
    ERROR,
    MASS,
    SLOPE,
    checked_mmse,
    information_from_integrals,
    integrands,
    noise_energy,
    set_tolerances,
)
from .series import moment, series_holds, small_snr_series
from .transforms import (
    GAUSSIAN_RULE,
    UNIFORM_REACH,
    UNIFORM_RULE,
    gaussian_transform,
    potential,
    reciprocal,
    uniform_transform,
)

GAUSSIAN_REACH = 9.0
_LOWEST_LOG_HEIGHT = -230.0
# A corner narrower than this share of its position holds no mass that rounding would not hide.
_SHARPEST_CORNER = 1e-11


class Ensemble(NamedTuple):
    """The law of Y. `scale` is √(snr/width_ratio)."""

    snr: float
    width_ratio: float
    scale: float
    gaussian: bool


@portable
def make_ensemble(snr: float, width_ratio: float, gaussian: bool) -> Ensemble:
    """Return the law of Y."""
    return Ensemble(snr, width_ratio, math.sqrt(snr / width_ratio), gaussian)


@kernel
def eigenvalue_at(ensemble: Ensemble, u: float, y: float) -> tuple[complex, complex]:
    """Return λ(w) and its derivative at w = u + iy."""
    _, width_ratio, scale, gaussian = ensemble
    w, zeta = complex(u, y), complex(u / scale, y / scale)
    linear, value, slope = gaussian_transform(zeta) if gaussian else uniform_transform(zeta)
    inverse, free = reciprocal(w), 1 - linear * width_ratio
    return free * w + inverse + width_ratio * scale * value, free - inverse * inverse + width_ratio * slope


@kernel
def _imaginary_part(log_height: float, args: tuple[Ensemble, float]) -> tuple[float, float]:
    """Return Im λ, and the slope that makes a step in ln y equal to Newton's step in y, where Im λ is near linear."""
    ensemble, u = args
    y = math.exp(log_height)
    value, slope = eigenvalue_at(ensemble, u, y)
    if slope.real <= 0:
        return value.imag, value.imag * (2.0 if value.imag > 0 else -2.0)
    return value.imag, -value.imag / math.log1p(max(-value.imag / (y * slope.real), 1e-12 - 1))


@kernel
def height(ensemble: Ensemble, u: float, guess: float) -> float:
    """Return the y at which λ(u + iy) is real, or 0 outside the support."""
    highest = math.log1p(ensemble.snr) / 2 + 1e-3
    start = math.log(guess) if guess > 0 else highest
    log_height = bracketed_newton(_imaginary_part, start, _LOWEST_LOG_HEIGHT, highest, (ensemble, u), 3e-8)
    return 0.0 if log_height < _LOWEST_LOG_HEIGHT + 1 else math.exp(log_height)


@kernel
def _rises(u: float, ensemble: Ensemble) -> bool:
    return eigenvalue_at(ensemble, u, 0.0)[1].real > 0


@kernel
def corners(ensemble: Ensemble) -> list[float]:
    """Return 0 and each u at which Re λ' turns positive on the real axis: an edge, or one that a thin tail rounds."""
    found = [0.0]
    reach = ensemble.scale * (GAUSSIAN_REACH if ensemble.gaussian else UNIFORM_REACH)
    beyond = reach + 1.01 * math.sqrt(1 + ensemble.snr)
    end = beyond if ensemble.gaussian else reach * (1 - 1e-9)
    u, rose = 0.5, _rises(0.5, ensemble)
    while u < end:
        following = min(1.5 * u, end)
        rises = _rises(following, ensemble)
        if rises and not rose:
            found.append(bisect(_rises, following, u, ensemble, 52))
        u, rose = following, rises
    if not ensemble.gaussian:
        found.append(bisect(_rises, beyond, reach, ensemble, 54))
    return found


@kernel
def _fill(work: np.ndarray, args: tuple[Ensemble, float, float, bool]) -> None:
    """Use u = corner + size · sinh²(s), which is smooth at an edge and logarithmic far from a sharp corner."""
    ensemble, corner, size, with_information = args
    y = rate = last = 0.0
    for i in range(NODES):
        s = work[-1, i]
        sinh = math.sinh(s)
        u, stretch = corner + size * sinh * sinh, 2 * size * sinh * math.sqrt(1 + sinh * sinh)
        y = height(ensemble, u, y * math.exp(min(max(rate * (s - last), -5.0), 2.0)))
        eigenvalue, derivative = eigenvalue_at(ensemble, u, y)
        y_slope = -derivative.imag / derivative.real
        rate, last = y_slope * stretch / y if y > 0 else 0.0, s
        along = derivative.real - y_slope * derivative.imag
        mass, error, slope = integrands(ensemble.snr, u, y, 2 * y * y_slope, eigenvalue.real, along)
        weight = 2 * abs(stretch) if y != 0 else 0.0
        work[MASS, i], work[ERROR, i], work[SLOPE, i] = mass * weight, error * weight, slope * weight
        if with_information:
            signal = potential(complex(u / ensemble.scale, y / ensemble.scale), ensemble.gaussian) if y != 0 else 0.0
            work[ENERGY, i] = work[MASS, i] * (noise_energy(u, y * y) + ensemble.width_ratio * signal)


@kernel
def _integrate_from(
    ensemble: Ensemble, corner: float, end: float, tolerances: np.ndarray, totals: np.ndarray, work: np.ndarray
) -> None:
    length, y = abs(end - corner), height(ensemble, corner, 0.0)
    size = y * y / math.hypot(corner, y)
    size = min(size, length) if size > _SHARPEST_CORNER * corner else length
    extent = math.asinh(math.sqrt(length / size))
    panels = math.ceil(extent / 2)
    args = (ensemble, corner, math.copysign(size, end - corner), len(totals) > ENERGY)
    for panel in range(panels):
        integrate(_fill, extent * panel / panels, extent * (panel + 1) / panels, args, tolerances, totals, work, SMOOTH)


@kernel
def continuous_curve(snrs: np.ndarray, width_ratio: float, gaussian: bool, with_information: bool) -> np.ndarray:
    """Return rows of mmse, its derivative and the information (if asked for), with NaN on failure."""
    curve = np.zeros((3, len(snrs)))
    work, totals, tolerances = np.empty((5, NODES)), np.empty(3 + with_information), np.empty(4)
    rule = GAUSSIAN_RULE.copy() if gaussian else UNIFORM_RULE.copy()
    for point, snr in enumerate(snrs):
        # Up to the order that the series drops, Gaussian moments are below those of ±3.
        if series_holds(snr, width_ratio, 3.0 if gaussian else UNIFORM_REACH):
            curve[0, point], curve[1, point], curve[2, point] = small_snr_series(snr, width_ratio, rule[0], rule[1])
            continue
        ensemble = make_ensemble(snr, width_ratio, gaussian)
        set_tolerances(snr, width_ratio / moment(rule[0], rule[1], 4), tolerances)
        totals[:] = 0.0
        cuts = corners(ensemble)
        for k in range(1, len(cuts)):
            for corner in (cuts[k - 1], cuts[k]):
                _integrate_from(ensemble, corner, (cuts[k - 1] + cuts[k]) / 2, tolerances, totals, work)
        if gaussian:
            end = max(GAUSSIAN_REACH * ensemble.scale, 1.2 * cuts[-1])
            _integrate_from(ensemble, cuts[-1], end, tolerances, totals, work)
        curve[0, point], curve[1, point] = checked_mmse(snr, totals)
        if with_information:
            curve[2, point] = information_from_integrals(totals)
    return curve
