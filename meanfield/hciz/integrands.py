"""The symmetric denoiser as integrals along the spectrum of Y = √x S + Z, for any readout law with E v² = 1.

With G the Stieltjes transform of that spectrum, w = 1/G = u + iy and a = v √(x/γ), the eigenvalue less its mean is

    λ(w) = w + 1/w + x E[v²/(w − a)].

It is real on a curve t = y² over u, where the density is ρ = y/(π|w|²) and h = Re G = u/|w|². The error has two forms:

    mmse = (1 − (4π²/3) ∫ρ³)/x = 1/(1 + x) − ∫ρ (2h − λ/(1 + x))²/x.

The second has no cancellation at small x. Both are differentiated along the flow dλ/dx = (λ − 2h)/(2x) of the
eigenvalues, on which dh/dx = −(h + 2π²ρρ')/(2x).
"""

import math

import numpy as np

from ..numerics.jit import inlined, kernel

MASS, ERROR, SLOPE, ENERGY = range(4)
_TOLERANCE = 3e-14
_MASS_TOLERANCE = 1e-11
# Either form subtracts from 1/(1 + x); below this share of it, rounding could exceed 1e-10.
_LEAST_SHARE = 2e-5


@inlined
def integrands(
    snr: float, u: float, y: float, t_slope: float, eigenvalue: float, eigenvalue_slope: float
) -> tuple[float, float, float]:
    """Return π times the integrands in u of the mass, the error and its slope. Slopes given are in u too."""
    inverse = 1 / (u * u + y * y)
    density, hilbert = y * inverse, u * inverse
    growth = (2 * u + t_slope) * inverse
    if snr >= 1:
        cube = 4 * density * density * density / 3
        hilbert_slope = inverse - hilbert * growth
        error, slope = cube * eigenvalue_slope, 2 * cube * (eigenvalue_slope - hilbert_slope)
    else:
        shrink = 1 / (1 + snr)
        residual = 2 * hilbert - eigenvalue * shrink
        square_slope = t_slope * inverse * inverse - 2 * density * density * growth
        drift = shrink * (2 * snr * hilbert + (1 - snr) * shrink * eigenvalue)
        error = density * residual * residual * eigenvalue_slope
        slope = error + density * residual * (drift * eigenvalue_slope + 2 * square_slope)
    return density * eigenvalue_slope, error, slope


@inlined
def mmse_from_integrals(snr: float, error: float, slope: float) -> tuple[float, float]:
    """Return the mmse and its derivative."""
    if snr >= 1:
        return (1 - error) / snr, (slope - 1) / snr / snr
    return 1 / (1 + snr) - error / snr, slope / snr / snr - 1 / (1 + snr) ** 2


@inlined
def noise_energy(u: float, t: float) -> float:
    """Return the first two terms of ∫ ln|λ − λ'| ρ(λ') dλ' = ln|w| + ½ Re G² + γ Re E[a/(w − a) + ln(1 − a/w)]."""
    inverse = 1 / (u * u + t)
    return ((u * u - t) * inverse * inverse - math.log(inverse)) / 2


@inlined
def information_from_integrals(totals: np.ndarray) -> float:
    """Return the information, 1/8 + ½ ∬ ρρ' ln|λ − λ'|."""
    return 1 / 8 + totals[ENERGY] / (2 * math.pi)


@kernel
def set_tolerances(snr: float, rank: float, tolerances: np.ndarray) -> None:
    """Fill in the absolute tolerance of each integral. `rank` is γ/E v⁴, the share of directions that hold signal."""
    rank = min(rank, 1.0)
    share, noise_share = snr / (rank + snr), snr / (1 + snr)
    tolerances[:] = _TOLERANCE
    # The second terms are what rounding allows, however low the rank.
    tolerances[ERROR] *= max(rank * share, 0.03 * noise_share)
    tolerances[SLOPE] *= 3 * max(rank * share**1.5, 0.03 * noise_share**1.5)


@kernel
def checked_mmse(snr: float, totals: np.ndarray) -> tuple[float, float]:
    """Return the mmse and its derivative, or NaN if the density does not sum to 1 or rounding has taken over."""
    mmse, slope = mmse_from_integrals(snr, totals[ERROR] / math.pi, totals[SLOPE] / math.pi)
    if abs(totals[MASS] / math.pi - 1) <= _MASS_TOLERANCE and (1 + snr) * mmse >= _LEAST_SHARE:
        return min(mmse, 1 / (1 + snr)), slope
    return math.nan, math.nan
