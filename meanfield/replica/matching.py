"""The moment matching that ties a product of weights to matrix denoising.

The tilt τ is the snr at which the denoiser does as well as the factors' own overlaps. The labels add a strength to it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..hciz.table import information, mmse_and_slope
from ..numerics.jit import kernel
from ..numerics.roots import bracketed_newton
from ..numerics.rules import legendre_rule
from .priors import SMALLEST_DEFICIT

_POINTS, _WEIGHTS = legendre_rule(4)


class Denoiser(NamedTuple):
    table: np.ndarray
    rate: float
    """The derivative of the information, over the mmse."""
    scale: float
    """The snr over which the mmse first bends."""


@kernel
def _tilt_residual(log_tilt: float, args: tuple[np.ndarray, float]) -> tuple[float, float]:
    tilt = math.expm1(max(log_tilt, 0.0))
    mmse, slope = mmse_and_slope(args[0], tilt)
    return math.log(args[1] / mmse) + min(log_tilt, 0.0), -(1 + tilt) * slope / mmse


@kernel
def tilt_with(denoiser: Denoiser, deficit: float) -> float:
    """Return the τ at which the mmse equals the deficit."""
    if deficit >= 1:
        return 0.0
    deficit = max(deficit, SMALLEST_DEFICIT)
    highest = -math.log(deficit)  # as mmse ≤ 1/(1 + τ)
    root = bracketed_newton(_tilt_residual, highest, -1.0, highest + 1, (denoiser.table, deficit), 1e-9)
    return math.expm1(max(root, 0.0))


@kernel
def _is_small(denoiser: Denoiser, tilt: float, strength: float) -> bool:
    """Whether differences across the strength cancel, and should be integrated instead."""
    return strength < 3e-3 * (tilt + denoiser.scale)


@kernel
def feedback(denoiser: Denoiser, tilt: float, strength: float) -> tuple[float, float, float]:
    """Return the fall of the mmse over |mmse'(τ)|, its derivative in the strength, and the mmse that is left."""
    before, slope_before = mmse_and_slope(denoiser.table, tilt)
    after, slope_after = mmse_and_slope(denoiser.table, tilt + strength)
    drop = before - after
    if _is_small(denoiser, tilt, strength):
        drop = 0.0
        for i in range(len(_POINTS)):
            drop -= strength * _WEIGHTS[i] * mmse_and_slope(denoiser.table, tilt + strength * _POINTS[i])[1]
    return -drop / slope_before, slope_after / slope_before, after


@kernel
def product_cost(denoiser: Denoiser, tilt: float, strength: float) -> float:
    """Return ι(τ + strength) − ι(τ) − rate · strength · mmse(τ + strength)."""
    table = denoiser.table
    if not _is_small(denoiser, tilt, strength):
        left = denoiser.rate * strength * mmse_and_slope(table, tilt + strength)[0]
        return information(table, tilt + strength) - information(table, tilt) - left
    cost = 0.0
    for i in range(len(_POINTS)):
        cost -= strength * mmse_and_slope(table, tilt + strength * _POINTS[i])[1] * strength * _POINTS[i] * _WEIGHTS[i]
    return denoiser.rate * cost
